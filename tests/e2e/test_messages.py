"""Sends and receives that do not fit each other, and wildcards that race."""

from pathlib import Path

import pytest

from support.hpcdiag import Hpcdiag, Json, Report
from support.mpi import Mpi
from support.source import line_of

pytestmark = pytest.mark.usefixtures("failing_jobs")

PROGRAMS = Path(__file__).parent / "programs" / "mpi"
SIGNATURES = PROGRAMS / "signatures.c"
WILDCARDS = PROGRAMS / "wildcards.c"


def by_line(report: Report, rule: str) -> dict[int, Json]:
    return {finding["site"]["line"]: finding for finding in report.findings(rule)}


def lines_of_pair(name: str) -> tuple[int, int]:
    return line_of(SIGNATURES, f"// {name} receive"), line_of(SIGNATURES, f"// {name} send")


def pair_of(finding: Json) -> tuple[int, int]:
    return finding["site"]["line"], finding["related"][0]["site"]["line"]


def run_signatures(mpi: Mpi, hpcdiag: Hpcdiag, *arguments: str) -> Report:
    program = mpi.compile(SIGNATURES, "-pthread")
    return hpcdiag.run(mpi.launch(2, program, *arguments), status=None).report


def test_what_the_standard_allows_passes(mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    report = run_signatures(mpi, hpcdiag, "legal")
    assert report.findings("message-mismatch") == []
    assert report.status("message-mismatch") == "passed"


def test_both_sides_of_each_mismatch_are_named(mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    report = run_signatures(mpi, hpcdiag, "faulty")
    errors = ["struct", "persistent", "wildcard", "request", "probe", "both", "rare", "pooled"]
    expected = {lines_of_pair(name): "error" for name in errors}
    expected |= {lines_of_pair("ready")[::-1]: "error", lines_of_pair("sign"): "warning",
                 lines_of_pair("name"): "note"}
    found = report.findings("message-mismatch")
    assert {pair_of(finding): finding["severity"] for finding in found} == expected
    struct = by_line(report, "message-mismatch")[lines_of_pair("struct")[0]]
    assert struct["summary"] == ("MPI_Recv expects 2 of {1 MPI_INT, 1 MPI_LONG}, but rank 0's "
                                 "MPI_Ssend sent 2 of {1 MPI_INT, 1 MPI_DOUBLE}")


def test_one_message_in_a_million_is_found(any_mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    report = run_signatures(any_mpi, hpcdiag, "faulty", "1000000")
    rare = by_line(report, "message-mismatch")[lines_of_pair("rare")[0]]
    assert rare["evidence"]["message"] == 1_000_000 - 99


@pytest.mark.parametrize("case", ["truncated", "truncated-any"])
def test_mismatch_that_ends_the_job(any_mpi: Mpi, hpcdiag: Hpcdiag, case: str) -> None:
    report = run_signatures(any_mpi, hpcdiag, case)
    finding = report.finding("message-mismatch")
    assert pair_of(finding) == lines_of_pair("long")
    assert finding["evidence"]["message"] == 21


def test_ranks_that_died_at_different_counts_agree(any_mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    assert run_signatures(any_mpi, hpcdiag, "killed").findings("message-mismatch") == []


def test_what_was_not_compared_is_told(any_mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    found = run_signatures(any_mpi, hpcdiag, "unseen").findings("message-mismatch")
    assert {(each["severity"], each["evidence"]["cause"], each["site"]["function"])
            for each in found} == {("note", "unbalanced-totals", "pass"),
                                   ("note", "unknown-datatype", "beyond_comparison")}


@pytest.mark.parametrize("case", ["safe", "ordered"])
def test_ordinary_wildcards_pass(any_mpi: Mpi, hpcdiag: Hpcdiag, case: str) -> None:
    report = hpcdiag.run(any_mpi.launch(3, any_mpi.compile(WILDCARDS), case)).report
    assert report.findings("message-race") == []
    assert report.status("message-race") == report.status("message-mismatch") == "passed"


def test_races_are_found_although_the_job_ends(mpi: Mpi, hpcdiag: Hpcdiag) -> None:
    report = hpcdiag.run(mpi.launch(3, mpi.compile(WILDCARDS), "racy")).report
    marks = ["named-source, blocking", "named-source, pending", "named-source, probe",
             "other-data", "next-step, reduced", "next-step, halo"]
    causes = {line: finding["evidence"]["cause"]
              for line, finding in by_line(report, "message-race").items()}
    assert causes == {line_of(WILDCARDS, f"// {mark}"): mark.split(",")[0] for mark in marks}


@pytest.mark.parametrize("waits_in", [[], ["probe"]], ids=["receive", "probe"])
def test_race_explains_its_deadlock(any_mpi: Mpi, hpcdiag: Hpcdiag, waits_in: list[str]) -> None:
    launch = any_mpi.launch(3, any_mpi.compile(WILDCARDS), "starved", *waits_in)
    report = hpcdiag.run(launch, "--hang-timeout", "0.3", status=124).report
    race = report.finding("message-race")
    assert race["site"]["line"] == line_of(WILDCARDS, "// starved")
    assert report.finding("deadlock")["explained_by"] == "message-race"
