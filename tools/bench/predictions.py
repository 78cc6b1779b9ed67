"""Puts the saving that a finding predicts beside the time that the sample's fixed twin saves."""

import statistics
import sys
from functools import partial
from typing import Optional

from common.measure import argument_parser, interleave, workspace
from common.table import Table, exit_status
from support.hpcdiag import Hpcdiag
from support.mpi import Mpi, find_mpi
from support.paths import Unavailable
from support.process import run
from support.samples import Sample, all_samples

TOLERANCE = 0.25


def wall_seconds(sample: Sample, mpi: Optional[Mpi], hpcdiag: Hpcdiag) -> float:
    result = run(sample.command(mpi), env=sample.environment(mpi), cwd=hpcdiag.folder)
    return result.expect(0).seconds


def predicted_seconds(sample: Sample, mpi: Optional[Mpi], hpcdiag: Hpcdiag) -> float:
    findings = [finding for finding in sample.record(hpcdiag, mpi).report.findings()
                if finding["rule"] in sample.words("predict", mpi)]
    return float(sum(finding["cost"]["seconds"] or 0 for finding in findings))


def compare(table: Table, hpcdiag: Hpcdiag, sample: Sample, mpi: Optional[Mpi],
            rounds: int) -> None:
    seconds = interleave({
        "faulty": partial(wall_seconds, sample, mpi, hpcdiag),
        "fixed": partial(wall_seconds, Sample(sample.twin_source), mpi, hpcdiag),
        "predicted": partial(predicted_seconds, sample, mpi, hpcdiag),
    }, rounds)
    faulty, fixed = min(seconds["faulty"]), min(seconds["fixed"])
    saved = faulty - fixed
    predicted = statistics.median(seconds["predicted"])
    table.add(sample.name, mpi.name if mpi else "", f"{faulty:.2f}", f"{fixed:.2f}", f"{saved:.2f}",
              f"{predicted:.2f}", f"{predicted / saved - 1:+.0%}" if saved > 0 else "no saving",
              met=abs(predicted - saved) <= TOLERANCE * saved)


def main() -> int:
    parser = argument_parser(__doc__, rounds=3)
    parser.add_argument("names", nargs="*", help="only samples whose path holds one of these")
    arguments = parser.parse_args()
    table = Table(f"Seconds saved by the fix (target: predicted within {TOLERANCE:.0%})",
                  "Sample", "MPI", "Faulty", "Fixed", "Saved", "Predicted", "Error")
    compared = 0
    with workspace() as hpcdiag:
        for sample in all_samples():
            if sample.needs_gpu or not any(name in sample.name for name in arguments.names or [""]):
                continue
            for mpi_name in sample.mpi_names():
                try:
                    mpi = find_mpi(mpi_name) if mpi_name else None
                    if sample.words("predict", mpi):
                        compare(table, hpcdiag, sample, mpi, arguments.rounds)
                        compared += 1
                except Unavailable as reason:
                    print(f"skipped {sample.name}: {reason}", file=sys.stderr)
    if not compared:
        print("predictions: no selected sample has a `predict:` setting", file=sys.stderr)
        return 2 if arguments.names else 0
    table.show()
    return exit_status(table)


if __name__ == "__main__":
    sys.exit(main())
