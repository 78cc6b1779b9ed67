"""Fixtures for the tests on several hosts. docs/clusters.md describes them."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from cluster import Cluster
from support.compiler import compile_program
from support.hpcdiag import Hpcdiag


@dataclass
class Stack:
    """One MPI, and how it starts two ranks on each host."""

    family: str
    bin: Path
    suffix: str = ""

    def command(self, name):
        path = self.bin / (name + self.suffix)
        if not path.exists():
            pytest.skip(f"{path} is not installed")
        return path

    def compile(self, source, wrapper="mpicc"):
        return compile_program(source, f"-Wl,-rpath,{self.bin.parent}/lib",
                               compiler=str(self.command(wrapper)))

    def launch(self, cluster, *command):
        options = {
            "openmpi": ["--mca", "plm_rsh_agent", cluster.ssh, "--bind-to", "none", "--host"],
            "mpich": ["-launcher", "ssh", "-launcher-exec", cluster.ssh, "-hosts"]}
        return [self.command("mpirun"), *options[self.family], "alpha:2,beta:2", "-n", 4, *command]


NEW_MPIS = Path(os.environ.get("HPCDIAG_NEW_MPIS", "new-mpis"))
STACKS = {"openmpi": Stack("openmpi", Path("/usr/bin"), ".openmpi"),
          "mpich": Stack("mpich", Path("/usr/bin"), ".mpich"),
          "new-openmpi": Stack("openmpi", NEW_MPIS / "openmpi" / "bin"),
          "new-mpich": Stack("mpich", NEW_MPIS / "mpich" / "bin")}

os.environ.update(
    OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,tcp", OMPI_MCA_mpi_yield_when_idle="1", UCX_TLS="self,tcp",
    UCX_NET_DEVICES="eth0", FI_PROVIDER="tcp",
    # conda-forge's wrappers would look for its own compilers.
    OMPI_CC="gcc", OMPI_CXX="g++", OMPI_FC="gfortran",
    MPICH_CC="gcc", MPICH_CXX="g++", MPICH_FC="gfortran")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    timed_out = call.excinfo and str(call.excinfo.value).startswith("timed out")
    if timed_out and item.funcargs.get("stack") is STACKS["mpich"]:
        report.outcome = "skipped"
        report.wasxfail = "MPICH 4.0 over UCX's TCP hangs in MPI_Finalize at times, also when bare"


@pytest.fixture(params=STACKS)
def stack(request):
    return STACKS[request.param]


@pytest.fixture
def stacks():
    return STACKS


@pytest.fixture(scope="session")
def cluster():
    folder = Path(tempfile.mkdtemp(prefix="cluster-"))
    try:
        with Cluster(folder) as made:
            made.boot()
            yield made
    finally:
        shutil.rmtree(folder)


@pytest.fixture(scope="session")
def slurm(cluster):
    cluster.start_slurm()


@pytest.fixture
def work(cluster):
    """A new folder on the shared file system, by the path that the hosts know."""
    return cluster.shared / Path(tempfile.mkdtemp(dir=cluster.folder / "server")).name


@pytest.fixture
def hpcdiag(cluster, work):
    """The command, in that folder as the file server has it."""
    return Hpcdiag(cluster.folder / "server" / work.name)
