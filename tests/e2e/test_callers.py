"""Findings name the user's own line, behind Python and behind wrappers of MPI.

HPCDIAG_TEST_PYTHONS lists more interpreters to try, separated by colons.
"""

import os
from pathlib import Path

import pytest

from support.paths import SYSTEM_PYTHON
from support.source import line_of

PROGRAMS = Path(__file__).parent / "programs" / "callers"
PYTHONS = [SYSTEM_PYTHON, *filter(None, os.environ.get("HPCDIAG_TEST_PYTHONS", "").split(":"))]


def counts(report, rule):
    return {(finding["site"]["file"], finding["site"]["line"]): finding["count"]
            for finding in report.findings(rule)}


@pytest.mark.parametrize("python", PYTHONS)
def test_python_lines_and_functions(hpcdiag, python):
    script = PROGRAMS / "lines.py"
    report = hpcdiag.run([python, script], "--heap=exact").report
    found = {(each["site"]["file"], each["site"]["line"], each["site"]["function"],
              each["evidence"]["region"]) for each in report.findings("region-leak")}
    assert found == {("lines.py", line_of(script, "# in a function"), "größe", "step"),
                     ("lines.py", line_of(script, "# in a generator"), "generate", "step"),
                     ("lines.py", line_of(script, "# in a thread"), "work", "worker"),
                     ("lines.py", line_of(script, "# one small object"), "<module>", "step")}


def test_mpi4py_is_blamed_on_the_line_that_leaks(hpcdiag, openmpi):
    script = PROGRAMS / "funnel.py"
    report = hpcdiag.run(openmpi.launch(1, openmpi.python(), script)).report
    assert counts(report, "request-leak") == {
        ("funnel.py", line_of(script, "leaks directly")): 20,
        ("funnel.py", line_of(script, "leaks through a wrapper")): 20}
    assert counts(report, "handle-leak") == {
        ("funnel.py", line_of(script, "leaks a communicator")): 20}


@pytest.mark.parametrize("command", ["run", "exec"])
def test_an_exception_that_finalizes_in_order_does_not_pass(hpcdiag, openmpi, command):
    hpcdiag(command, "-o", "capture", "--", openmpi.python(), "-c",
            "from mpi4py import MPI; raise ValueError").expect(1)
    assert "uncaught exception ValueError" in hpcdiag("check", "capture").expect(1).stdout


def test_a_leak_without_a_stack_borrows_no_callers(hpcdiag, any_mpi):
    source = PROGRAMS / "rare.c"
    leak = hpcdiag.run(any_mpi.launch(1, any_mpi.compile(source))).report.finding("request-leak")
    assert [frame["line"] for frame in leak["stack"]] == [line_of(source, "MPI_Isend")]
    assert "caller is unknown" in leak["notes"][0]


def test_a_wrapper_is_blamed_on_the_caller_that_leaks(hpcdiag, mpi):
    source = PROGRAMS / "funnel.cpp"
    report = hpcdiag.run(mpi.launch(1, mpi.compile(source))).report
    assert counts(report, "request-leak") == {("funnel.cpp", line_of(source, "// leaks")): 20}
