"""buffer-in-use and buffer-mismatch, on programs that mark each line which must get a finding."""

import re

import pytest

from support.paths import ROOT
from support.process import run

pytestmark = pytest.mark.usefixtures("failing_jobs")

FOLDER = ROOT / "tests/e2e/programs/buffers"
RULES = ("buffer-in-use", "buffer-mismatch")


def marked(source):
    lines = enumerate(source.read_text().splitlines(), 1)
    return {(number, *mark.groups()) for number, line in lines
            if (mark := re.search(r"(?://|!) (error|warning) ([a-z-]+)$", line))}


def found(report):
    return {(each["site"]["line"], each["severity"], each["evidence"]["cause"])
            for rule in RULES for each in report.findings(rule)}


def verified(mpi, hpcdiag, source, *flags, ranks=2):
    program = mpi.compile(source, *flags)
    program.touch()  # a source that is newer than its cached program would not be read
    return hpcdiag.run(mpi.launch(ranks, program), "--verify").report


def test_pending_buffers(mpi, hpcdiag):
    source = FOLDER / "in_use.c"
    assert found(verified(mpi, hpcdiag, source, "-pthread")) == marked(source)


@pytest.mark.parametrize("name, level", [("openmpi", "-O2"), ("mpich", "-O0")])
def test_declared_types(request, hpcdiag, name, level):
    source = FOLDER / "mismatch.cpp"
    assert found(verified(request.getfixturevalue(name), hpcdiag, source, level)) == marked(source)


@pytest.mark.parametrize("name, flags", [
    ("openmpi", ["-O2"]), ("mpich", ["-O2", "-DF08"]),
    pytest.param("openmpi", ["-O0", "-DF08"], marks=pytest.mark.applications),
    pytest.param("mpich", ["-O0"], marks=pytest.mark.applications)])
def test_fortran(request, hpcdiag, name, flags):
    source = FOLDER / "fortran.F90"
    expected = marked(source)
    if name == "mpich" and "-DF08" in flags:  # its descriptors need no copy
        expected = {mark for mark in expected if mark[2] != "temporary-copy"}
    mpi = request.getfixturevalue(name)
    report = verified(mpi, hpcdiag, source, *flags, "-fallow-argument-mismatch", ranks=1)
    assert found(report) == expected


def test_without_debug_information_it_says_what_it_could_not_check(any_mpi, hpcdiag):
    program = hpcdiag.folder / "stripped"
    source = ROOT / "samples/buffer-mismatch/counts_fixed.c"
    run(["strip", "-g", "-o", program, any_mpi.compile(source)]).expect(0)
    recording = hpcdiag.run(any_mpi.launch(1, program), "--verify")
    finding = recording.report.finding("buffer-mismatch")
    assert (finding["severity"], finding["evidence"]["cause"]) == ("note", "no-debug-information")
    recording.check().expect(0)
