"""What recording MPI calls costs, in time and in memory."""

import sys
from functools import partial
from pathlib import Path

from common.measure import argument_parser, minima, workspace
from common.table import Table, exit_status
from support.hpcdiag import Hpcdiag
from support.mpi import Mpi, installed_mpis
from support.process import Command, run

PROGRAMS = Path(__file__).parent / "programs"
MAX_TIME_RATIO = 3.0
MAX_RANK_MIB = 8
MAX_REQUEST_BYTES = 64
# Just past a power of two, and between two, since tables grow in steps. MPICH stops near 262,000.
LIVE_COUNTS = (66_000, 100_000, 132_000, 200_000)
# A system call in each wait would hide the differences.
SPINNING = {"OMPI_MCA_mpi_yield_when_idle": "0"}


def bare(command: Command) -> float:
    return float(run(command, env=SPINNING).expect(0).stdout)


def recorded(hpcdiag: Hpcdiag, command: Command) -> float:
    recording = hpcdiag.run(command, env=SPINNING)
    assert recording.report.calls()["MPI_Waitall"], "the probe saw nothing"
    return float(recording.result.stdout)


def measure_time(table: Table, hpcdiag: Hpcdiag, mpi: Mpi, rounds: int) -> None:
    program = mpi.compile(PROGRAMS / "self_exchange.c", "-O2")
    wrapper = mpi.compile(PROGRAMS / "clock_wrapper.c", "-O2", "-shared", "-fPIC")
    ns = minima({
        "bare": partial(bare, mpi.launch(1, program)),
        "clock": partial(bare, mpi.launch(1, "env", f"LD_PRELOAD={wrapper}", program)),
        "hpcdiag": partial(recorded, hpcdiag, mpi.launch(1, program)),
    }, rounds)
    floor, added = ns["clock"] - ns["bare"], ns["hpcdiag"] - ns["bare"]
    table.add(mpi.name, f"{ns['bare']:.1f}", f"{floor:.1f}", f"{added:.1f}", f"{added / floor:.2f}",
              met=added <= MAX_TIME_RATIO * floor)


def measure_memory(table: Table, hpcdiag: Hpcdiag, mpi: Mpi, rounds: int) -> None:
    program = mpi.compile(PROGRAMS / "live_requests.c", "-O2")

    def extra_bytes(handles: str, count: int) -> float:
        command = mpi.launch(1, program, handles, count)
        peak = minima({"bare": partial(bare, command),
                       "hpcdiag": partial(recorded, hpcdiag, command)}, min(rounds, 2))
        return peak["hpcdiag"] - peak["bare"]

    base = extra_bytes("distinct", 1)
    distinct, shared = (max((extra_bytes(handles, count) - base) / count for count in LIVE_COUNTS)
                        for handles in ("distinct", "shared"))
    table.add(mpi.name, f"{base / 2**20:.1f}", f"{distinct:.0f}", f"{shared:.0f}",
              met=base <= MAX_RANK_MIB * 2**20 and max(distinct, shared) <= MAX_REQUEST_BYTES)


def main() -> int:
    rounds = argument_parser(__doc__, rounds=7).parse_args().rounds
    time = Table(f"ns a call, for Irecv/Isend/Waitall to self (target: ratio <= {MAX_TIME_RATIO})",
                 "MPI", "Bare", "Clock wrapper adds", "hpcdiag adds", "Ratio")
    memory = Table(f"Extra peak RSS (target: {MAX_RANK_MIB} MiB a rank, and {MAX_REQUEST_BYTES} "
                   "bytes a live request)",
                   "MPI", "MiB a rank", "Bytes a request, own handle", "Shared handle")
    with workspace() as hpcdiag:
        for mpi in installed_mpis():
            measure_time(time, hpcdiag, mpi, rounds)
        time.show()
        for mpi in installed_mpis():
            measure_memory(memory, hpcdiag, mpi, rounds)
        memory.show()
    return exit_status(time, memory)


if __name__ == "__main__":
    sys.exit(main())
