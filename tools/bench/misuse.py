"""Counts the generated MPI faults that are found, and the false alarms on their correct twins."""

import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, Optional

from common.measure import argument_parser, workspace
from common.record import conclude, run_benchmark
from common.table import Figure, Table
from support.hpcdiag import Hpcdiag
from support.misuse.trials import RULES, Program, Trial, all_trials, programs_of, sample
from support.mpi import NAMES, Mpi, find_mpi

LEAST_FOUND = 0.95
OPTIMIZATIONS = ("-O2", "-O0")


class Counts(NamedTuple):
    run: Counter[str]
    wrong: Counter[str]


def count(trials: list[Trial], mpi: Mpi, hpcdiag: Hpcdiag, faulty: bool, jobs: int) -> Counts:
    programs = list(programs_of(trials))

    def wrong_results(number: int) -> list[Optional[str]]:
        folder = hpcdiag.folder / f"{mpi.name}-{'faulty' if faulty else 'fixed'}-{number}"
        folder.mkdir()
        program = Program(programs[number], mpi, Hpcdiag(folder), OPTIMIZATIONS[number % 2])
        return list(program.misses() if faulty else program.false_alarms())

    counts = Counts(Counter(), Counter())
    with ThreadPoolExecutor(jobs) as pool:
        for program, results in zip(programs, pool.map(wrong_results, range(len(programs)))):
            for trial, wrong in zip(program, results):
                counts.run[trial.case.rule] += 1
                if wrong:
                    counts.wrong[trial.case.rule] += 1
                    print("missed" if faulty else "false alarm", f"{mpi.name} {trial}: {wrong}",
                          flush=True)
    return counts


def main() -> int:
    parser = argument_parser(__doc__, rounds=None)
    parser.add_argument("--mpi", choices=NAMES, action="append")
    parser.add_argument("--match", default="", metavar="REGEX",
                        help="only the trials like 'rma-misuse: Put past the window (mpi_f08)'")
    parser.add_argument("--faulty", type=int, default=100, metavar="N",
                        help="run at most N faulty programs of each rule")
    parser.add_argument("--twins", type=int, default=10_000, metavar="N", help="and N twins")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="programs to run side by side")
    arguments = parser.parse_args()
    table = Table("misuse", f"Generated faults (targets: {LEAST_FOUND:.0%} found, no false alarm)",
                  "MPI", "Rule", "Faulty programs", "Missed", "Twins", "False alarms",
                  keys=2, watch={"Missed": Figure(noise=2), "False alarms": Figure()})
    with workspace() as hpcdiag:
        for mpi in map(find_mpi, arguments.mpi or NAMES):
            trials = [each for each in all_trials(mpi.name)
                      if re.search(arguments.match, str(each))]
            faulty, twins = (
                count(sample(trials, most, arguments.seed), mpi, hpcdiag, is_faulty, arguments.jobs)
                for most, is_faulty in ((arguments.faulty, True), (arguments.twins, False)))
            for rule in filter(lambda rule: faulty.run[rule] or twins.run[rule], RULES):
                cells = (faulty.run[rule], faulty.wrong[rule], twins.run[rule], twins.wrong[rule])
                table.add(mpi.name, rule, *(f"{cell:,}" for cell in cells),
                          met=faulty.wrong[rule] <= (1 - LEAST_FOUND) * faulty.run[rule]
                          and not twins.wrong[rule])
    return conclude([table], arguments.record)


if __name__ == "__main__":
    run_benchmark(main)
