"""What carries the messages, and whether they move. tests/clusters has the cases between hosts."""

import shlex
from pathlib import Path

import pytest

from support.browser import Tab, page_of, with_data
from support.mpi import find_mpi
from support.source import line_of

SOURCE = Path(__file__).parent / "programs" / "transport.c"
TCP = ["--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]
SINGLE_COPY = "OMPI_MCA_btl_vader_single_copy_mechanism"


def record(hpcdiag, mpi, *arguments, options=(), **keywords):
    return hpcdiag.run(mpi.launch(2, *options, mpi.compile(SOURCE), *arguments), **keywords)


def after_remedy(hpcdiag, finding):
    return hpcdiag.run(shlex.split(finding["remedy"])).report


def line(mark):
    return line_of(SOURCE, f"// [{mark}]")


def test_tcp_that_is_on_offer_or_the_jobs_own_is_not_the_transport(hpcdiag, mpi):
    offer = {"OMPI_MCA_btl": "self,vader,tcp", "OMPI_MCA_btl_tcp_if_include": "lo",
             "UCX_TLS": "self,sm,tcp", "UCX_NET_DEVICES": "lo"}
    recording = record(hpcdiag, mpi, "own-socket", env=offer)
    assert recording.report["run"]["transport"] == "shared memory"
    assert recording.report.status("slow-transport") == "passed"
    assert "(2 ranks on 1 host over shared memory, " in recording.result.stderr


def test_job_without_messages_has_no_transport(hpcdiag, any_mpi):
    report = record(hpcdiag, any_mpi, "none").report
    assert report["run"]["transport"] is None
    assert report.status("slow-transport") == "not-applicable"


def test_a_few_messages_over_tcp_are_named_and_are_no_fault(hpcdiag, openmpi):
    report = record(hpcdiag, openmpi, "small", options=TCP).report
    assert report["run"]["transport"] == "TCP"
    assert report.status("slow-transport") == "passed"


def test_killed_job_names_its_transport(hpcdiag, openmpi):
    report = record(hpcdiag, openmpi, "killed", options=TCP, status=None).report
    assert report["run"]["transport"] == "TCP"


@pytest.mark.exclusive
def test_tcp_bytes_are_counted_once_and_the_remedy_ends_them(hpcdiag, openmpi):
    steps, message_bytes = 4000, 1 << 18
    recording = record(hpcdiag, openmpi, "large", steps, options=TCP)
    finding = recording.report.finding("slow-transport")
    assert finding["site"]["line"] == line("ring")
    assert 1 <= finding["evidence"]["tcp_bytes_within_hosts"] / (2 * steps * message_bytes) < 1.01
    assert "OMPI_MCA_btl=self,tcp" in finding["fix"]
    assert after_remedy(hpcdiag, finding)["run"]["transport"] == "shared memory"

    cost = finding["cost"]
    assert cost["range"]["least_s"] < cost["seconds"] < cost["range"]["most_s"]
    for form in ("text", "markdown", "sarif", "json"):
        said = hpcdiag("report", recording.capture, "--format", form).expect(0).stdout
        assert "the saving should lie between" in said, form
    ranged = {**finding, "cost": {**cost, "range": {"least_s": 2, "most_s": 3}}}
    tab = Tab(with_data(page_of(recording.capture), findings=[ranged], verdict={
        **recording.report["verdict"],
        "causes": [{"finding": 0, "severity": "warning", "symptoms": []}]}))
    assert tab.texts(".saving strong") == ["saves 2.0 s to 3.0 s"]
    assert "TCP" in tab.texts(".figures dd")


@pytest.mark.parametrize("mpi_name, scenario, options, cause", [
    ("openmpi", "posted-send", TCP, "posted-send"),
    ("openmpi", "get", ["--mca", "osc", "pt2pt"], "one-sided"),
    ("mpich", "get", [], "one-sided")])
def test_launch_line_makes_progress(hpcdiag, mpi_name, scenario, options, cause):
    report = record(hpcdiag, find_mpi(mpi_name), scenario, options=options).report
    finding = report.finding("no-progress")
    assert (finding["evidence"]["cause"], finding["evidence"]["late_ranks"]) == (cause, "1")
    assert all(each["explained_by"] for each in report.findings("late-sender"))
    cured = "not-applicable" if mpi_name == "mpich" else "passed"  # which has its thread then
    assert after_remedy(hpcdiag, finding).status("no-progress") == cured


@pytest.mark.exclusive
def test_owner_of_a_task_counter_holds_up_the_other_ranks(hpcdiag):
    finding = record(hpcdiag, find_mpi("mpich"), "counter", 30).report.finding("no-progress")
    assert (finding["evidence"]["cause"], finding["evidence"]["late_ranks"]) == ("one-sided", "1")


@pytest.mark.parametrize("scenario, options", [
    ("late-send", []), ("busy-sender", TCP), ("get-locked", ["--mca", "osc", "pt2pt"])])
def test_waiting_that_progress_would_not_end(hpcdiag, openmpi, scenario, options):
    report = record(hpcdiag, openmpi, scenario, options=options, env={SINGLE_COPY: None}).report
    assert report.status("no-progress") == "passed"


def test_ranks_flood_the_root_of_a_reduction(hpcdiag, openmpi):
    finding = record(hpcdiag, openmpi, "reduce", 30000).report.finding("message-flood")
    assert finding["site"]["line"] == line("reduce")
    assert (finding["evidence"]["senders"], finding["evidence"]["receivers"]) == ("1", "0")
    assert after_remedy(hpcdiag, finding).status("message-flood") == "passed"
