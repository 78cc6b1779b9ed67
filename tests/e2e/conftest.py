"""Fixtures for the end-to-end tests. docs/development.md describes them."""

import pytest

pytest.register_assert_rewrite("support")

from support.hpcdiag import Hpcdiag  # noqa: E402
from support.mpi import (FOR_FAILING_JOBS, NAMES, find_mpi, installed_mpis,  # noqa: E402
                         launch_environment)
from support.paths import Unavailable  # noqa: E402
from support.schemas import validated  # noqa: E402
from support.skips import (pytest_addoption, pytest_make_collect_report,  # noqa: E402, F401
                           pytest_runtest_makereport)


class ValidatedHpcdiag(Hpcdiag):
    def report(self, capture):
        return validated("report", super().report(capture))


@pytest.fixture(scope="session", autouse=True)
def _launch_environment():
    with launch_environment():
        yield


@pytest.fixture
def failing_jobs(monkeypatch):
    """For tests in which a rank may abort."""
    for name, value in FOR_FAILING_JOBS.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=NAMES)
def mpi(request):
    """Runs the test once with each MPI."""
    return find_mpi(request.param)


@pytest.fixture
def any_mpi():
    """One MPI, for a test that does not depend on which."""
    for found in installed_mpis():
        return found
    raise Unavailable("no MPI is installed")


@pytest.fixture
def openmpi():
    return find_mpi("openmpi")


@pytest.fixture
def mpich():
    return find_mpi("mpich")


@pytest.fixture
def hpcdiag(tmp_path):
    """The command, with the test's own folder as its working directory. Each report that it
    reads is validated against the JSON Schema."""
    return ValidatedHpcdiag(tmp_path)
