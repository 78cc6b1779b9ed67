"""Misuse of one-sided communication. The program's comments say what each line must get."""

import re
from pathlib import Path

import pytest

from support.hpcdiag import Hpcdiag, Report
from support.mpi import Mpi
from support.misuse.trials import ENVIRONMENT

SOURCE = Path(__file__).parent / "programs" / "mpi" / "windows.c"
CORRECT = ["correct_fences", "correct_turns", "correct_windows", "correct_dynamic"]


def expected_in(functions: list[str]) -> dict[int, tuple[str, ...]]:
    """The severity, cause and words of the finding on each line."""
    expected = {}
    function = ""
    for number, line in enumerate(SOURCE.read_text().splitlines(), 1):
        if header := re.match(r"static .* (\w+)\(.*\) \{", line):
            function = header[1]
        comment = re.search(r"// (error|warning) ([\w-]+): (.*)", line)
        if comment and function in functions:
            expected[number + line.lstrip().startswith("//")] = comment.groups()
    return expected


def run(mpi: Mpi, hpcdiag: Hpcdiag, cases: list[str], *flags: str) -> Report:
    command = mpi.launch(3, mpi.compile(SOURCE), *cases)
    return hpcdiag.run(command, *flags, status=None, env=ENVIRONMENT).report


def check(report: Report, functions: list[str]) -> None:
    found = {each["site"]["line"]: each for each in report.findings("rma-misuse")}
    expected = expected_in(functions)
    kinds = {line: (each["severity"], each["evidence"]["cause"]) for line, each in found.items()}
    assert kinds == {line: each[:2] for line, each in expected.items()}
    for line, (_, _, words) in expected.items():
        assert words in found[line]["summary"]


def test_faults_are_found_by_default(mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    cases = ["datatypes", "memory_freed", "dynamic", "assertions", "loops", "epochs", "left_open"]
    check(run(mpi, hpcdiag, cases), [*cases, "create_on_stack"])


def test_conflicts_are_found_among_correct_uses(mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    check(run(mpi, hpcdiag, [*CORRECT, "conflicts"], "--verify"), ["conflicts"])


@pytest.mark.applications
def test_correct_uses_pass_by_default(mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    assert run(mpi, hpcdiag, CORRECT).status("rma-misuse") == "passed"
