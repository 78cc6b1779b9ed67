"""collective-mismatch beyond its samples: old and rare mismatches, and what is none."""

import pytest

from support.paths import ROOT
from support.synthetic import generate

pytestmark = pytest.mark.usefixtures("failing_jobs")

RULE = "collective-mismatch"
FOLDER = ROOT / "tests" / "e2e" / "programs" / "collectives"
MISMATCHES = FOLDER / "mismatches.c"
thorough = pytest.mark.applications


def by_case(report):
    """Each finding, by the function that it is in."""
    findings = report.findings(RULE)
    found = {each["site"]["function"]: each for each in findings}
    assert len(found) == len(findings)
    return found


def run_cases(mpi, hpcdiag, expected, *flags, status=0):
    """`expected` has each case's ranks, difference and number."""
    command = mpi.launch(3, mpi.compile(MISMATCHES), *expected)
    report = hpcdiag.run(command, *flags, status=status).report
    found = by_case(report)
    assert {case: (each["ranks"], each["evidence"]["difference"], each["evidence"].get("number"))
            for case, each in found.items()} == expected
    return report, found


def test_a_mismatch_is_named_long_after(openmpi, hpcdiag):
    _, found = run_cases(openmpi, hpcdiag, {
        "old_operation": ("1", "operation", 1000),
        "old_type": ("2", "signature", 1000),
        "varying_count": ("1", "amount", 1000),
        "repeated": ("2", "operation", None),
        "old_swap": ("0", "order", 999),
        "old_extra": ("0", "extra-call", 301),
        "old_pair": ("0,2", "pair-amount", 1000),
        "long_freed": ("1", "operation", 2)})
    assert found["old_operation"]["summary"] == (
        "rank 1 passes MPI_MAX to MPI_Allreduce, but ranks 0,2 pass MPI_SUM")
    assert "8 bytes more" in found["varying_count"]["summary"]
    assert "rank 2 sends 2 MPI_INT to rank 0, which expects 3" in found["old_pair"]["summary"]
    assert "among collectives 897 to 1,024" in found["repeated"]["notes"][-1]
    assert "MPI_Comm_dup at mismatches.c" in found["long_freed"]["evidence"]["communicator"]


def test_each_kind_of_collective_is_compared(openmpi, hpcdiag):
    _, found = run_cases(openmpi, hpcdiag, {
        "inversion": ("0", "communicator-order", 2),
        "in_place": ("1", "in-place", 1),
        "own_block": ("0-2", "own-block", None),
        "sign": ("0", "signedness", 1),
        "neighbors": ("0-1", "pair-amount", 1),
        "two_groups": ("2", "pair-signatures", 1)})
    warnings = {case for case, each in found.items() if each["severity"] == "warning"}
    assert warnings == {"sign", "inversion"}


def test_a_mismatch_is_found_past_the_limit_on_sets(openmpi, hpcdiag):
    _, found = run_cases(openmpi, hpcdiag, {"many_groups": ("0-2", "unknown", None)})
    assert found["many_groups"]["evidence"]["function"] == "MPI_Scan"


@pytest.mark.parametrize("case, expected", [
    ("error_path", ("1", "function", 41)),
    pytest.param("crossed", ("2", "communicator", None), marks=thorough)])
def test_a_hang_is_the_symptom(case, expected, openmpi, hpcdiag):
    report, _ = run_cases(openmpi, hpcdiag, {case: expected}, "--hang-timeout", "0.3", status=124)
    assert report.finding("deadlock")["explained_by"] is not None


def harmless(mpi, *arguments):
    ranks = 3 if mpi.name == "openmpi" else 2  # MPICH's ranks spin
    return mpi.launch(ranks, mpi.compile(FOLDER / "harmless.c", "-pthread"), *arguments)


def test_what_libraries_do_harmlessly_passes(mpi, hpcdiag):
    assert hpcdiag.run(harmless(mpi, "30")).report.status(RULE) == "passed"


def test_ranks_that_were_killed_apart_do_not_differ(openmpi, hpcdiag):
    report = hpcdiag.run(harmless(openmpi, "30", "killed"), status=None).report
    assert (report.status(RULE), report.findings(RULE)) == ("not-evaluated", [])


@thorough
def test_freed_communicators_take_no_room(openmpi, hpcdiag):
    def size(communicators):
        recording = hpcdiag.run(harmless(openmpi, communicators), "--no-stacks")
        assert recording.report.status(RULE) == "passed"
        return sum(path.stat().st_size for path in recording.capture.glob("*.hpcd"))

    few = size("3000")
    assert size("100000") < 1.05 * few


@pytest.mark.parametrize("binding", ["F08", *(pytest.param(name, marks=thorough)
                                              for name in ("MODULE", "INCLUDE"))])
def test_in_place_is_recognized_in_fortran(binding, mpi, hpcdiag):
    program = mpi.compile(FOLDER / "in_place.F90", f"-D{binding}", "-fallow-argument-mismatch")
    finding = hpcdiag.run(mpi.launch(2, program)).report.finding(RULE)
    assert finding["summary"] == (
        "rank 1 passes MPI_IN_PLACE to MPI_Allreduce, but rank 0 passes a send buffer")


@pytest.mark.parametrize("ranks, cut_short", [
    (300, 0), (20, 1), pytest.param(10_000, 0, marks=thorough, id="ten-thousand")])
def test_the_millionth_collective_of_one_rank_is_named(ranks, cut_short, hpcdiag, tmp_path):
    capture = generate(tmp_path / "job", ranks, solvers=4, steps=500_000, timeline_bytes=0,
                       mismatching=ranks - 7, mismatch_at=1_000_000, cut_short=cut_short)
    finding = hpcdiag.report(capture).finding(RULE)
    assert (finding["ranks"], finding["evidence"]["number"]) == (str(ranks - 7), 1_000_000)
    assert finding["site"]["function"] == "solver_3"
