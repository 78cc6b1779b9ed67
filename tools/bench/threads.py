"""What recording adds to an empty OpenMP region, and what the sampler takes with 64 threads."""

import statistics
import sys
from pathlib import Path

from common.measure import argument_parser, interleave, workspace
from common.table import Table, exit_status
from support.compiler import compile_program
from support.hpcdiag import Hpcdiag
from support.process import run

PROGRAMS = Path(__file__).parent / "programs"


def compare_regions(table: Table, hpcdiag: Hpcdiag, compiler: str, team: int, rounds: int) -> None:
    program = compile_program(PROGRAMS / "empty_regions.c", "-O2", "-fopenmp", compiler=compiler)
    env = {"OMP_NUM_THREADS": str(team), "OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    times = interleave({
        "plain": lambda: float(run([program], env=env).expect(0).stdout),
        "recorded": lambda: float(hpcdiag.run([program], env=env).result.stdout),
    }, rounds)
    plain, recorded = min(times["plain"]), min(times["recorded"])
    table.add(compiler, str(team), f"{plain:.0f}", f"{recorded:.0f}", f"{recorded - plain:.0f}",
              met=recorded - plain <= max(100, 0.05 * plain))


def main() -> int:
    rounds = argument_parser(__doc__, rounds=7).parse_args().rounds
    regions = Table("Nanoseconds for an empty parallel region (target: 100 ns or 5% more)",
                    "Compiler", "Team", "Plain", "Recorded", "Added")
    sampler = Table("The sampler's CPU time (target: under 0.5% of a core)", "Threads", "Share")
    with workspace() as hpcdiag:
        for compiler in ("gcc", "clang"):
            for team in (1, 2):
                compare_regions(regions, hpcdiag, compiler, team, rounds)
        program = compile_program(PROGRAMS / "many_threads.c", "-pthread")
        share = statistics.median(float(hpcdiag.run([program]).result.stdout)
                                  for _ in range(min(rounds, 3)))
        sampler.add("64", f"{share:.2%}", met=share < 0.005)
    regions.show()
    sampler.show()
    return exit_status(regions, sampler)


if __name__ == "__main__":
    sys.exit(main())
