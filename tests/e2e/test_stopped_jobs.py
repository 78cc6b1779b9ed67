"""Jobs that a time limit ends: where their ranks were, and whether one was stuck."""

import signal
from pathlib import Path

import pytest

from support.browser import Tab, page_of
from support.replicas import replicate
from support.source import line_of
from support.status import groups, has_waited, status_when

PROGRAMS = Path(__file__).parent / "programs"
SOURCE = PROGRAMS / "stuck.c"
thorough = pytest.mark.applications


def job(mpi, ranks, *ways):
    return mpi.launch(ranks, mpi.compile(SOURCE, "-pthread"), *ways)


def has_stalled(status):
    return any(world["progress"]["state"] == "stalled" for world in status["worlds"])


def stop_when(hpcdiag, command, condition, *flags, how=signal.SIGTERM):
    """The report of the job, once it has been stopped."""
    with hpcdiag.start("run", "-o", "capture", *flags, "--", *command) as process:
        status_when(hpcdiag, process, condition)
        if how != signal.SIGKILL:
            process.signal(how)
            process.wait()
    return hpcdiag.report("capture")


def lines_of(stack):
    return [frame["line"] for frame in stack]


def test_each_way_of_being_stuck_is_shown_live_and_afterwards(openmpi, hpcdiag):
    ways = {"loop": "the loop", "sleep": "the sleep", "lock": "the lock", "file": "the open",
            "thread": "the loop"}
    lines = [line_of(SOURCE, "// " + mark) for mark in ways.values()]
    the_sum = [line_of(SOURCE, "// the sum"), line_of(SOURCE, "// the step's sum")]

    def all_are_known(status):
        return has_stalled(status) and len(groups(status)) == 6 and "5-9" in groups(status)

    with hpcdiag.start("run", "-o", "capture", "--hang-timeout", "0.5", "--",
                       *job(openmpi, 10, *ways)) as process:
        live = groups(status_when(hpcdiag, process, all_are_known))
        process.wait_until(lambda: "have been waiting" in process.stderr)
        process.signal(signal.SIGTERM)
        text = process.wait().stderr
    assert text.count("have been waiting") == 1
    assert f"rank 0 in relax at stuck.c:{lines[0]}, computing" in text.split("\n")[0]
    opening = text[text.index("The job was stopped by SIGTERM: no progress for"):]
    assert f"ranks 5-9 in MPI_Allreduce at stuck.c:{the_sum[0]}" in opening.split("\n\n")[0]

    report = hpcdiag.report("capture")
    assert "SIGTERM" in report["verdict"]["text"] and report["budget"]["parts"]
    for shown in (live, {group["ranks"]: group for group in report["stack_groups"]["groups"]}):
        assert lines_of(shown["5-9"]["threads"][0]["stack"]) == the_sum
        threads = [shown[str(rank)]["threads"][0] for rank in range(5)]
        assert [thread["stack"][0]["line"] for thread in threads] == lines
        assert [thread["doing"] for thread in threads] == [
            "computing", "asleep", "lock", "file", "computing"]
        assert shown["4"]["threads"][1]["stack"][0]["line"] == line_of(SOURCE, "// the join")
    found = {finding["evidence"]["cause"]: finding for finding in report.findings("stuck-rank")}
    assert {cause: (finding["ranks"], finding["severity"]) for cause, finding in found.items()} == {
        "loop": ("0,4", "warning"), "sleep": ("1", "warning"), "lock": ("2", "warning"),
        "file": ("3", "warning")}
    assert line_of(SOURCE, "// the call of the loop") in lines_of(found["loop"]["stack"])
    assert "mesh.fifo" in " ".join(found["file"]["notes"])
    assert "mesh.fifo" not in hpcdiag("report", "capture", "--no-source").stdout
    assert "- ranks 5-9 in MPI_Allreduce" in hpcdiag("report", "capture", "--format",
                                                     "markdown").stdout

    tab = Tab(page_of(hpcdiag.folder / "capture"), width=360)
    assert tab.texts(".stack-tree > li > details > summary") == ["ranks 0-9"]
    assert {"ranks 0-3", "rank 2", "ranks 5-9"} <= set(tab.texts(".stack-tree summary"))
    assert len(tab.texts(".stack-leaf")) == 6 and len(tab.texts(".stack-leaf .badge")) == 5
    assert tab.evaluate("return document.querySelector('#stack-groups').scrollWidth") <= 360
    tab("click", ".stack-tree summary:text-is('ranks 5-9')")
    assert not tab("isVisible", ".stack-leaf:has-text('MPI_Allreduce')")


@thorough
@pytest.mark.parametrize("source, flags, mark, cause", [
    ("stuck.f90", ["-fopenmp"], "! the loop", "loop"),
    ("stuck.cpp", ["-pthread", "-DOMPI_SKIP_MPICXX"], "// the lock", "lock")])
def test_stuck_thread_is_found_after_sigkill(source, flags, mark, cause, mpi, hpcdiag):
    program = mpi.compile(PROGRAMS / source, *flags)
    report = stop_when(hpcdiag, mpi.launch(2, program), has_stalled, how=signal.SIGKILL)
    finding = report.finding("stuck-rank")
    assert (finding["ranks"], finding["evidence"]["cause"]) == ("0", cause)
    assert finding["site"]["line"] == line_of(PROGRAMS / source, mark)
    assert report["stack_groups"]["progress"]["state"] == "stalled"


@thorough
def test_python_thread_that_was_never_sampled_has_its_line(openmpi, hpcdiag):
    script = PROGRAMS / "stuck.py"
    report = stop_when(hpcdiag, openmpi.launch(2, openmpi.python(), script), has_stalled,
                       how=signal.SIGINT)
    finding = report.finding("stuck-rank")
    assert finding["site"]["line"] == line_of(script, "# the sleep")
    assert finding["related"][0]["site"]["line"] == line_of(script, "helper.join")
    assert "Ctrl-C" in report["verdict"]["text"]


@thorough
@pytest.mark.parametrize("way", ["slow", "output"])
def test_slow_rank_that_advances_is_not_stuck(way, mpi, hpcdiag):
    def is_slow(status):
        return any(world["progress"]["text"] == "slow but advancing" for world in status["worlds"])

    report = stop_when(hpcdiag, job(mpi, 2, way), is_slow)
    assert report.status("stuck-rank") == "passed"
    assert report["stack_groups"]["progress"]["state"] == "advancing"
    assert "advancing" in report["verdict"]["text"]


@thorough
def test_first_serial_phase_is_only_a_note(openmpi, hpcdiag):
    report = stop_when(hpcdiag, job(openmpi, 2, "set-up"), has_waited("1", "MPI_Barrier", 3))
    assert report.findings("stuck-rank", "warning") == []
    assert report["stack_groups"]["progress"]["state"] == "unknown"


@thorough
def test_without_stacks_the_last_call_stands_for_the_place(openmpi, hpcdiag):
    report = stop_when(hpcdiag, job(openmpi, 2, "loop"), has_stalled, "--no-stacks")
    finding = report.finding("stuck-rank")
    assert finding["site"]["line"] == line_of(SOURCE, "// the sum")
    assert "--no-stacks" in finding["fix"]


@thorough
def test_groups_of_many_ranks_fit_a_screen(openmpi, hpcdiag, tmp_path):
    stop_when(hpcdiag, job(openmpi, 4, "loop"), has_stalled)
    large = replicate(hpcdiag.folder / "capture", 400, tmp_path / "large")
    opening = hpcdiag("report", large).stdout.split("The job was stopped")[1].split("\n\n")[0]
    assert "100 ranks: 0,4,8," in opening and len(opening) < 1000
