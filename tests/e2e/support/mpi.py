"""The MPI implementations that are installed: their compilers and launchers."""

import contextlib
import functools
import os
import shutil
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Optional

from .compiler import LANGUAGES, compile_program
from .paths import SYSTEM_PYTHON, Unavailable
from .process import Word, run

NAMES = ("openmpi", "mpich")
_BANNERS = {"openmpi": ("Open MPI", "OpenRTE"), "mpich": ("HYDRA",)}
_WRAPPERS = {"c": "mpicc", "c++": "mpicxx", "fortran": "mpifort"}

_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    # Jobs that run side by side would otherwise all bind to the first cores, and spin there.
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    # One host: skip the search for networks and for ssh.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_plm": "isolated",
    "UCX_TLS": "self,sm",
    # Containers often forbid one process to read another's memory.
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    # The pause between the signals with which mpirun ends a failed job.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}

# Open MPI 4.1's mpirun often hangs or crashes, with or without hpcdiag, if a rank
# aborts while another waits in MPI_Finalize. With this none waits there.
FOR_FAILING_JOBS = {"OMPI_MCA_async_mpi_finalize": "1"}


@contextlib.contextmanager
def launch_environment() -> Iterator[None]:
    """Sets this process's environment so that the jobs it starts run anywhere, side by side."""
    # A shell starts background commands with SIGINT ignored, and jobs would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    # Debian's profile may name a public server, which hpcdiag and gdb would then ask.
    os.environ.pop("DEBUGINFOD_URLS", None)
    # Launchers that share a session folder race to make and remove it.
    with tempfile.TemporaryDirectory(prefix="mpi-", ignore_cleanup_errors=True) as session:
        os.environ.update(_SETTINGS, OMPI_MCA_orte_tmpdir_base=session,
                          OMPI_MCA_btl_vader_backing_directory=session)
        yield


@dataclass(frozen=True)
class Mpi:
    name: str
    suffix: str  # of Debian's commands, such as mpicc.mpich; empty for a loaded module

    @property
    def mpirun(self) -> str:
        return "mpirun" + self.suffix

    def compiler(self, language: str = "c") -> str:
        return _WRAPPERS[language] + self.suffix

    def compile(self, source: Path, *flags: str, name: Optional[str] = None) -> Path:
        return compile_program(source, *flags, compiler=self.compiler(LANGUAGES[source.suffix]),
                               name=name)

    def launch(self, ranks: int, *command: Word) -> list[Word]:
        return [self.mpirun, "-n", ranks, *command]

    def python(self) -> str:
        """An interpreter whose mpi4py was built for this MPI."""
        for interpreter in (SYSTEM_PYTHON, "python3"):
            if any(banner in _mpi4py_vendor(interpreter)
                   for banner in (*_BANNERS[self.name], self.name.upper())):
                return interpreter
        raise Unavailable(f"no mpi4py is built for {self.name}")

    def other(self) -> "Mpi":
        return find_mpi(next(name for name in NAMES if name != self.name))


@functools.cache
def _mpi4py_vendor(interpreter: str) -> str:
    script = "import mpi4py; mpi4py.rc.initialize = False; import mpi4py.MPI as m; " \
             "print(m.get_vendor())"
    return run([interpreter, "-c", script]).stdout if shutil.which(interpreter) else ""


@functools.cache
def find_mpi(name: str) -> Mpi:
    if shutil.which(f"mpirun.{name}") and shutil.which(f"mpicc.{name}"):
        return Mpi(name, f".{name}")
    if shutil.which("mpirun") and shutil.which("mpicc"):
        version = run(["mpirun", "--version"]).stdout
        if any(banner in version for banner in _BANNERS[name]):
            return Mpi(name, "")
    raise Unavailable(f"{name} is not installed")


def installed_mpis() -> list[Mpi]:
    found = []
    for name in NAMES:
        with contextlib.suppress(Unavailable):
            found.append(find_mpi(name))
    return found
