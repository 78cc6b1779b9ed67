"""invalid-argument and mpi-error, beyond the cases of the generator in support/misuse."""

import re

import pytest

from support.misuse.trials import faults_in
from support.paths import ROOT
from support.process import run

pytestmark = pytest.mark.usefixtures("failing_jobs")

SOURCE = ROOT / "tests/e2e/programs/mpi/arguments.c"
LINES = SOURCE.read_text().splitlines()


def launch(mpi, mode, ranks=2):
    return mpi.launch(ranks, mpi.compile(SOURCE, "-pthread", "-w"), mode)


def source_of(place):
    return LINES[place["site"]["line"] - 1]


def causes(report):
    return [each for each in report.findings(severity="error") if each["explained_by"] is None]


def test_each_invalid_argument_is_named_on_its_line(mpi, hpcdiag):
    report = hpcdiag.run(launch(mpi, "invalid")).report
    found = {each["site"]["line"]: each for each in report.findings("invalid-argument")}
    wanted = {number: match[1] for number, line in enumerate(LINES, 1)
              if (match := re.match(r" +MPI_.* // (.*)", line))}
    assert found.keys() == wanted.keys()
    assert [each["summary"] for line, each in found.items()
            if wanted[line] not in each["summary"]] == []
    returned = report.findings("mpi-error")
    assert len(returned) > 15
    assert {(each["severity"], each["explained_by"]) for each in returned} == {
        ("note", "invalid-argument")}


def test_arguments_that_only_look_invalid_pass(mpi, hpcdiag):
    report = hpcdiag.run(launch(mpi, "valid")).report
    assert (report.status("invalid-argument"), report.status("mpi-error")) == ("passed", "passed")
    assert "MPI_Comm_rank" not in report.calls()


@pytest.mark.parametrize("mode, words", [
    ("late-tag", "MPI_Send's tag is -7"),
    ("late-buffer", "MPI_Allreduce's recvbuf is a null pointer"),
    ("twice", "MPI_Finalize is called a second time"),
])
def test_a_fatal_argument_is_the_one_cause(mpi, hpcdiag, mode, words):
    cause, = causes(hpcdiag.run(launch(mpi, mode, 1), status=None).report)
    assert (cause["rule"], words in cause["summary"]) == ("invalid-argument", True), cause


def test_the_truncated_one_of_several_receives_is_found_with_its_send(mpi, hpcdiag):
    cause, = causes(hpcdiag.run(launch(mpi, "too-long"), status=None).report)
    assert cause["summary"].startswith("rank 1's MPI_Irecv has room for 16 bytes; rank 0's")
    assert cause["evidence"]["sent_bytes"] == 24
    assert "MPI_ANY_SOURCE" in source_of(cause)
    assert "step == 30" in source_of(cause["related"][0])


def test_an_error_without_a_wrapper_is_named_and_ends_the_job_as_before(mpi, hpcdiag):
    command = [mpi.compile(SOURCE, "-pthread", "-w"), "unwrapped"]
    recording = hpcdiag.run(mpi.launch(1, *command), status=run(mpi.launch(1, *command)).returncode)
    cause, = causes(recording.report)
    assert cause["summary"].startswith("MPI_Comm_set_name failed with MPI_ERR_COMM")
    assert "MPI_Comm_set_name" in source_of(cause)


def test_verify_warns_of_calls_that_pass_by_luck(openmpi, hpcdiag):
    source = SOURCE.with_name("orders.c")
    report = hpcdiag.run(openmpi.launch(3, openmpi.compile(source)), "--verify").report
    wanted = {(number, "warning", match[1])
              for number, line in enumerate(source.read_text().splitlines(), 1)
              if (match := re.search(r";  // (.*)", line))}
    assert {(each["site"]["line"], each["severity"], each["rule"])
            for each in faults_in(report)} == wanted
