"""Fixtures for the tests on several hosts. docs/clusters.md describes them."""

import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from cluster import JOB, Cluster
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

    def compile(self, source, wrapper="mpicc", *flags):
        return compile_program(source, *flags, f"-Wl,-rpath,{self.bin.parent}/lib",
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
    """MPICH 4.0 over UCX's TCP hangs in MPI_Finalize at times. A timeout is put down to that only
    if every rank had done its work, and the same job now hangs there without hpcdiag too."""
    report = (yield).get_result()
    stack = item.funcargs.get("stack")
    error = str(call.excinfo.value) if call.excinfo else ""
    if stack is not STACKS["mpich"] or not error.startswith("timed out"):
        return
    cluster = item.funcargs["cluster"]
    if error.count("ready") >= 4 and cluster.hosts[0].hangs_at_its_end(
            *stack.launch(cluster, stack.compile(JOB), "leak")):
        report.outcome = "skipped"
        report.wasxfail = "the job also hung in MPI_Finalize without hpcdiag"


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
