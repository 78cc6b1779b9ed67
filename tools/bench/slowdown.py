"""What hpcdiag costs real programs: latency, run time, CPU time, start, finish and report."""

import re
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Callable, Sequence

from common.measure import argument_parser, interleave, minima, workspace
from common.record import conclude, run_benchmark
from common.table import Figure, Table
from support import applications
from support.hpcdiag import Hpcdiag
from support.mpi import Mpi, find_mpi, installed_mpis
from support.paths import HPCDIAG
from support.process import Command, Word, run

MAX_LATENCY_RISE = 0.05
MAX_CPU_SHARE = 0.005
MAX_HPCC_SHARE = 0.03  # it does little but poll
MAX_VERIFY_RATIO = 1.5
MAX_START_S = 0.1
MAX_REPORT_S = 1.0
TIMEOUT_S = 600
ENVIRONMENT = {"OMPI_MCA_mpi_yield_when_idle": "0", **applications.ONE_THREAD}
NETPIPE = {"openmpi": "NPopenmpi", "mpich": "NPmpich2"}
# NetPIPE takes the best of three trials. Each lasts about 0.4 s, so that by the last the probe has
# stopped timing every call.
ROUND_TRIPS = 1_000_000
APPLICATIONS: dict[str, Callable[[Path], applications.Application]] = {
    # Sampling starts dense and thins out, so a short run pays a larger share.
    "lammps-short": partial(applications.lammps, steps=2500),
    "lammps": partial(applications.lammps, steps=20_000),
    "gromacs": partial(applications.gromacs, steps=12_000),
    "hpcc": applications.hpcc,
}
VERIFIED = {"lammps-verify": "lammps-short", "hpcc-verify": "hpcc"}
PARTS = ["latency", "start", *APPLICATIONS, *VERIFIED]


def seconds(hpcdiag: Hpcdiag, command: Command) -> float:
    start = time.monotonic()
    run(command, env=ENVIRONMENT, cwd=hpcdiag.folder, timeout=TIMEOUT_S).expect(0)
    return time.monotonic() - start


def recording(hpcdiag: Hpcdiag, *flags: str) -> list[Word]:
    """The command that records one rank, with no analysis after it, into an empty `capture`."""
    shutil.rmtree(hpcdiag.folder / "capture", ignore_errors=True)
    return [HPCDIAG, "exec", "-o", hpcdiag.folder / "capture", *flags, "--"]


def bare_and_recorded(hpcdiag: Hpcdiag, measure: Callable[[Sequence[Word]], float], *flags: str
                      ) -> dict[str, Callable[[], float]]:
    return {"bare": lambda: measure([]), "hpcdiag": lambda: measure(recording(hpcdiag, *flags))}


def measure_latency(table: Table, hpcdiag: Hpcdiag, mpi: Mpi, rounds: int) -> None:
    def latency_ns(prefix: Sequence[Word]) -> float:
        seconds(hpcdiag, mpi.launch(2, *prefix, NETPIPE[mpi.name], "-l", 1, "-u", 1, "-p", 0,
                                    "-n", ROUND_TRIPS, "-o", "np.out"))
        # The column of seconds is rounded to 10 ns, so this takes the rate, in 2^20 bits a second.
        return 8e9 / (float((hpcdiag.folder / "np.out").read_text().split()[1]) * 2**20)

    ns = interleave(bare_and_recorded(hpcdiag, latency_ns), 5 * rounds)
    # A hypervisor moves virtual cores between physical ones, so the best time takes many runs.
    bare, recorded = min(ns["bare"]), min(ns["hpcdiag"])
    table.add(mpi.name, *(f"{min(each):.0f}-{max(each):.0f}" for each in ns.values()),
              f"{recorded / bare - 1:.1%}", met=recorded <= (1 + MAX_LATENCY_RISE) * bare)


def measure_start(table: Table, hpcdiag: Hpcdiag, mpi: Mpi, rounds: int) -> None:
    program = mpi.compile(Path(__file__).parent / "programs" / "empty.c")
    wall = minima(bare_and_recorded(
        hpcdiag, lambda prefix: seconds(hpcdiag, mpi.launch(1, *prefix, program))), 3 * rounds)
    added = wall["hpcdiag"] - wall["bare"]
    table.add(mpi.name, f"{1000 * wall['bare']:.0f}", f"{1000 * added:.0f}",
              met=added <= MAX_START_S)


def probe_share(hpcdiag: Hpcdiag, command: Command) -> float:
    """Of perf's samples: those in the probe, and all on a thread or process named hpcdiag."""
    seconds(hpcdiag, ["perf", "record", "-q", "-e", "cpu-clock", "-F", 2000, "-o", "perf.data",
                      "--no-buildid", "--", *command])
    lines = run(["perf", "report", "-i", "perf.data", "--stdio", "-q", "-F", "sample,comm,dso"],
                cwd=hpcdiag.folder, timeout=TIMEOUT_S).expect(0).stdout
    samples = [(int(count), place) for count, place in re.findall(r"(?m)^\s*(\d+)\s+(.*)$", lines)]
    own = sum(count for count, place in samples if "hpcdiag" in place)
    return own / sum(count for count, _ in samples)


def measure_application(table: Table, hpcdiag: Hpcdiag, name: str, rounds: int) -> None:
    mpi, application = find_mpi("openmpi"), APPLICATIONS[name](hpcdiag.folder)

    def job(prefix: Sequence[Word]) -> Command:
        return mpi.launch(2, *prefix, *application.command)

    wall = interleave(bare_and_recorded(hpcdiag, lambda prefix: seconds(hpcdiag, job(prefix))),
                      rounds)
    share = probe_share(hpcdiag, job(recording(hpcdiag)))
    report = seconds(hpcdiag, [HPCDIAG, "report", "capture"])
    limit = MAX_HPCC_SHARE if name == "hpcc" else MAX_CPU_SHARE
    table.add(name, *(f"{min(each):.2f}-{max(each):.2f}" for each in wall.values()),
              f"{min(wall['hpcdiag']) / min(wall['bare']) - 1:+.1%}", f"{share:.2%}",
              f"{report:.2f}", met=share < limit and report < MAX_REPORT_S)


def measure_verify(table: Table, hpcdiag: Hpcdiag, name: str, rounds: int) -> None:
    mpi, application = find_mpi("openmpi"), APPLICATIONS[name](hpcdiag.folder)
    wall = minima(bare_and_recorded(
        hpcdiag, lambda prefix: seconds(hpcdiag, mpi.launch(2, *prefix, *application.command)),
        "--verify"), 2 * rounds)
    ratio = wall["hpcdiag"] / wall["bare"]
    table.add(name, *(f"{each:.2f}" for each in wall.values()), f"{ratio:.2f}",
              met=ratio < MAX_VERIFY_RATIO)


def main() -> int:
    parser = argument_parser(__doc__, rounds=2)
    parser.add_argument("--part", choices=PARTS, action="append", help="run only these parts")
    arguments = parser.parse_args()
    parts = arguments.part or PARTS
    latency = Table("latency",
                    f"NetPIPE's 1-byte latency in ns (target: a rise of {MAX_LATENCY_RISE:.0%})",
                    "MPI", "Bare", "hpcdiag", "Rise",
                    keys=1, watch={"Rise": Figure(noise=5)})
    start = Table("start",
                  f"ms to start and finish a rank (target: {1000 * MAX_START_S:.0f} more)",
                  "MPI", "Bare", "hpcdiag adds",
                  keys=1, watch={"hpcdiag adds": Figure(noise=15)})
    jobs = Table("programs",
                 f"2 ranks (targets: {MAX_CPU_SHARE:.1%} of CPU, {MAX_HPCC_SHARE:.0%} for HPCC; "
                 f"a report in {MAX_REPORT_S} s)",
                 "Program", "Bare, s", "hpcdiag, s", "Slowdown", "Probe's CPU share", "Report, s",
                 keys=1, watch={"Probe's CPU share": Figure(noise=0.2),
                                "Report, s": Figure(noise=0.1)})
    verify = Table("verify", f"2 ranks under --verify (target: {MAX_VERIFY_RATIO} times the time)",
                   "Program", "Bare, s", "--verify, s", "Ratio",
                   keys=1, watch={"Ratio": Figure(noise=0.1)})
    with workspace() as hpcdiag:
        for mpi in installed_mpis():
            if "latency" in parts:
                measure_latency(latency, hpcdiag, mpi, arguments.rounds)
            if "start" in parts:
                measure_start(start, hpcdiag, mpi, arguments.rounds)
        for name in APPLICATIONS:
            if name in parts:
                measure_application(jobs, hpcdiag, name, arguments.rounds)
        for part, name in VERIFIED.items():
            if part in parts:
                measure_verify(verify, hpcdiag, name, arguments.rounds)
    return conclude([latency, start, jobs, verify], arguments.record)


if __name__ == "__main__":
    run_benchmark(main)
