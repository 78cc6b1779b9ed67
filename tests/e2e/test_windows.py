"""Misuse of one-sided communication. The program's comments say what each line must get."""

import re
from pathlib import Path

import pytest

from support.hpcdiag import Hpcdiag, Report
from support.mpi import Mpi
from support.misuse.trials import ENVIRONMENT

pytestmark = pytest.mark.usefixtures("failing_jobs")

SOURCE = Path(__file__).parent / "programs" / "mpi" / "windows.c"
CORRECT = ["correct_fences", "correct_turns", "correct_windows", "correct_dynamic"]
FATAL = ["not_in_group", "request_under_fence", "locked_twice", "wait_without_post", "negative",
         "too_much", "far_away", "frees_mpis_memory"]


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
    report = run(mpi, hpcdiag, cases)
    check(report, [*cases, "create_on_stack"])
    (disagreement,) = [each for each in report.findings("rma-misuse")
                       if each["site"]["function"] == "assertions"]
    assert disagreement["explained_by"] == "collective-mismatch"


def test_conflicts_are_found_among_correct_uses(openmpi: Mpi, hpcdiag: Hpcdiag) -> None:
    check(run(openmpi, hpcdiag, [*CORRECT, "conflicts"], "--verify"), ["conflicts"])


# MPICH's ranks spin, so three of them are slow on two cores.
@pytest.mark.applications
def test_conflicts_are_found_on_mpich(mpich: Mpi, hpcdiag: Hpcdiag) -> None:
    check(run(mpich, hpcdiag, [*CORRECT, "conflicts"], "--verify"), ["conflicts"])


@pytest.mark.applications
def test_correct_uses_pass_by_default(mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    assert run(mpi, hpcdiag, CORRECT).status("rma-misuse") == "passed"


@pytest.mark.applications
@pytest.mark.parametrize("case", FATAL)
def test_a_fault_explains_the_failure(mpi: Mpi, hpcdiag: Hpcdiag, case: str) -> None:
    report = run(mpi, hpcdiag, [case], "--hang-timeout", "2")
    check(report, [case])
    assert [each["rule"] for each in report.findings(severity="error")
            if each["explained_by"] is None] == ["rma-misuse"]


def test_what_was_not_checked_is_told(openmpi: Mpi, hpcdiag: Hpcdiag) -> None:
    report = run(openmpi, hpcdiag, ["too_many"], "--verify")
    found = report.findings("rma-misuse")
    assert {(each["severity"], each["evidence"]["cause"]) for each in found} == {
        ("note", "not-checked")}
    assert sorted(each["summary"].split(",")[0] for each in found) == [
        "some accesses were not checked for conflicts",
        "the bounds of some windows were not checked"]
