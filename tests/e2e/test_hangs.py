"""`status`, `--hang-timeout` and `--unbuffered` on live jobs. The samples cover each cause."""

import os
import signal
import time
from pathlib import Path

import pytest

from support.source import line_of
from support.status import groups, has_waited, status_when

SOURCE = Path(__file__).parent / "programs" / "hangs.c"
GROUP_HANGS = SOURCE.with_name("group_hangs.c")
TIMEOUT = ("--hang-timeout", "0.3")
HUNG = 124
thorough = pytest.mark.applications


def job(mpi, case, ranks=2):
    return mpi.launch(ranks, mpi.compile(SOURCE, "-pthread"), case)


def release(hpcdiag, process):
    (hpcdiag.folder / "go").touch()
    process.wait().expect(0)
    assert hpcdiag.report("capture").status("deadlock") == "passed"


def processes_in(folder):
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if Path("/proc", pid, "cwd").readlink() == folder:
                found.append(int(pid))
        except OSError:
            pass
    return [pid for pid in found if pid != os.getpid()]


def test_slow_rank_is_named_and_never_killed(openmpi, hpcdiag):
    with hpcdiag.start("run", "-o", "capture", *TIMEOUT, "--",
                       *job(openmpi, "slow-rank", 3)) as process:
        status = status_when(hpcdiag, process, has_waited("1-2", "MPI_Allreduce", 1))
        assert status["state"] == "running" and status["findings"] == []
        assert status["oldest_age_s"] >= 0
        waiting, slow = groups(status)["1-2"], groups(status)["0"]
        assert waiting["site"]["line"] == line_of(SOURCE, "the sum")
        assert waiting["waits_for"] == "0"
        assert slow["activity"] == "outside-mpi"
        assert slow["site"]["line"] == line_of(SOURCE, "the last call before")
        text = hpcdiag("status", "capture").expect(0).stdout
        assert "ranks 1-2: in MPI_Allreduce at hangs.c" in text and "waiting for rank 0" in text
        release(hpcdiag, process)
    assert "ended with status 0" in hpcdiag("status", "capture").stdout


def test_job_that_is_all_in_mpi_may_still_be_alive(openmpi, hpcdiag):
    with hpcdiag.start("run", "-o", "capture", *TIMEOUT, "--",
                       *job(openmpi, "slow-thread")) as process:
        process.wait_until(lambda: "so the job goes on" in process.stderr)
        status = status_when(hpcdiag, process, lambda status: status["worlds"])
        assert {group["call"] for group in groups(status).values()} == {"MPI_Recv"}
        assert status["findings"] == []
        release(hpcdiag, process)


def test_work_in_a_callback_is_no_hang(mpi, hpcdiag):
    def in_callback_of(call):
        return lambda status: any(group["in_callback"] and group["call"] == call
                                  for group in groups(status).values())

    program = mpi.compile(SOURCE.with_name("callbacks.c"), "-O2")
    with hpcdiag.start("run", "-o", "capture", *TIMEOUT, "--", *mpi.launch(2, program)) as process:
        for call in ("MPI_Reduce", "MPI_Comm_dup", "MPI_Comm_free", "MPI_Send", "MPI_Wait"):
            assert status_when(hpcdiag, process, in_callback_of(call))["findings"] == []
            (hpcdiag.folder / call).touch()
        status = status_when(hpcdiag, process, has_waited("1", "MPI_Barrier", 1.2))
        assert in_callback_of("MPI_Finalize")(status) and status["findings"] == []
        release(hpcdiag, process)
    assert hpcdiag.report("capture").calls()["MPI_Barrier"] == 2


# In each, rank 0 needs only the slow rank 1, while rank 2 waits for rank 0. A message that was sent
# counts as on its way for 2 seconds, so those cases take longer.
@pytest.mark.parametrize("case, call, seconds", [
    ("exchange", "MPI_Wait", 2.8),
    ("matched-probe", "MPI_Waitall", 2.8),
    ("cancelled", "MPI_Waitall", 1),
    ("sendrecv", "MPI_Waitall", 1),
    ("persistent-collective", "MPI_Wait", 1),
    ("shared-semaphore", "MPI_Recv", 1)])
def test_waiting_for_a_slow_rank_is_no_deadlock(case, call, seconds, mpich, hpcdiag):
    program = mpich.compile(SOURCE.with_name("slow_peer.c"), "-pthread")
    with hpcdiag.start("run", "-o", "capture", *TIMEOUT, "--",
                       *mpich.launch(3, program, case)) as process:
        assert status_when(hpcdiag, process, has_waited("0", call, seconds))["findings"] == []
        release(hpcdiag, process)


@pytest.mark.parametrize("case, cause", [
    ("receives", "receive-receive"), ("early-finalize", "early-finalize")])
def test_deadlock_with_sessions_alone_is_ended(case, cause, mpich, hpcdiag):
    program = mpich.compile(SOURCE.with_name("session_hangs.c"))
    finding = hpcdiag.run(mpich.launch(2, program, case), *TIMEOUT,
                          status=HUNG).report.finding("deadlock")
    assert (finding["evidence"]["cause"], finding["severity"]) == (cause, "error")
    assert finding["site"]["line"] == line_of(SOURCE.with_name("session_hangs.c"), "MPI_Recv")


@pytest.mark.parametrize("case", ["exchange", "in-callback"])
def test_deadlock_in_an_unusual_place_is_ended(case, mpich, hpcdiag):
    finding = hpcdiag.run(job(mpich, case), *TIMEOUT, status=HUNG).report.finding("deadlock")
    assert (finding["evidence"]["cause"], finding["severity"]) == ("receive-receive", "error")


@thorough
@pytest.mark.parametrize("case", ["slow-between-polls", "slow-between-many-polls"])
def test_work_between_polls_is_progress(case, mpi, hpcdiag):
    with hpcdiag.start("run", "-o", "capture", *TIMEOUT, "--", *job(mpi, case),
                       env={"OMPI_MCA_mpi_yield_when_idle": "0"}) as process:
        status_when(hpcdiag, process, lambda status: status["worlds"])
        time.sleep(2)
        release(hpcdiag, process)


@thorough
def test_stall_without_a_cycle_is_ended_after_a_long_wait(mpich, hpcdiag):
    recording = hpcdiag.run(job(mpich, "counts"), *TIMEOUT, status=HUNG)
    assert recording.result.seconds > 20
    assert "ranks 0-1: in MPI_Allreduce" in recording.result.stderr
    assert recording.report.status("deadlock") == "not-evaluated"


def deadlock_in(case, mpi, hpcdiag):
    command = mpi.launch(2, mpi.compile(GROUP_HANGS), case)
    report = hpcdiag.run(command, *TIMEOUT, status=HUNG).report
    assert "deadlock" in report["verdict"]["text"]
    assert report.finding("deadlock")["severity"] == "error"
    return report.finding("deadlock")


def test_odd_rank_comes_first_with_the_callers_of_this_call(mpich, hpcdiag):
    finding = deadlock_in("error-path", mpich, hpcdiag)
    assert finding["summary"].startswith("rank 1 is the odd one out")
    assert finding["evidence"]["cycle"][0]["rank"] == 1
    assert [frame["line"] for frame in finding["stack"][:2]] == [
        line_of(GROUP_HANGS, "// the agreement"), line_of(GROUP_HANGS, "// the error path")]


def test_skipped_collective_write_is_blamed(mpich, hpcdiag):
    finding = deadlock_in("skipped-write", mpich, hpcdiag)
    assert finding["summary"].startswith("rank 1 skipped the MPI_File_write_all")
    assert finding["site"]["line"] == line_of(GROUP_HANGS, "// the write")


@thorough
@pytest.mark.parametrize("case, cause", [
    ("nonblocking-roots", "collective-order"),
    ("window-fence", "mixed"), ("window-free", "mixed"), ("window-wait", "window-synchronization"),
    ("window-start", "window-synchronization"), ("window-lock", "window-synchronization")])
def test_deadlock_among_a_group_is_ended(case, cause, mpi, hpcdiag):
    assert deadlock_in(case, mpi, hpcdiag)["evidence"]["cause"] == cause


@thorough
def test_nonblocking_collectives_in_another_order(mpich, hpcdiag):
    """Open MPI aborts on these."""
    finding = deadlock_in("nonblocking-order", mpich, hpcdiag)
    assert finding["evidence"]["cause"] == "collective-order"


@thorough
def test_persistent_collective_that_one_rank_does_not_start(mpich, hpcdiag):
    assert "MPI_Allreduce_init" in " ".join(deadlock_in("persistent", mpich, hpcdiag)["notes"])


@thorough
def test_wait_for_a_rank_that_has_exited_is_ended(mpich, hpcdiag):
    command = mpich.launch(2, "-disable-auto-cleanup", mpich.compile(GROUP_HANGS), "exit")
    finding = hpcdiag.run(command, *TIMEOUT, status=HUNG).report.finding("deadlock")
    assert finding["evidence"]["cause"] == "early-exit"


@pytest.mark.parametrize("case, cause, severity", [
    ("waitall", "tag-mismatch", "error"),
    *(pytest.param(*row, marks=thorough) for row in [
        ("wildcards", "receive-receive", "error"),
        ("polls", "receive-receive", "warning"),
        ("wrong-communicator", "communicator-mismatch", "error"),
        ("roots", "collective-order", "error"),
        ("crossed-communicators", "collective-order", "error"),
        ("receive-or-barrier", "mixed", "error")])])
def test_hung_job_is_ended_and_explained(case, cause, severity, mpi, hpcdiag):
    script = ["sh", "-c", '"$@"; touch went-on', "sh"]
    recording = hpcdiag.run([*script, *job(mpi, case)], *TIMEOUT, status=HUNG)
    finding = recording.report.finding("deadlock")
    assert (finding["evidence"]["cause"], finding["severity"]) == (cause, severity)
    assert sorted(step["rank"] for step in finding["evidence"]["cycle"]) == [0, 1]
    assert "[deadlock]" in (recording.capture / "hang.txt").read_text()
    assert processes_in(hpcdiag.folder) == []
    assert not (hpcdiag.folder / "went-on").exists()


@pytest.mark.parametrize("how", ["kill", pytest.param("term", marks=thorough)])
def test_time_limit_leaves_the_same_diagnosis(how, mpi, hpcdiag):
    with hpcdiag.start("run", "-o", "capture", "--", *job(mpi, "receives")) as process:
        live = status_when(hpcdiag, process, lambda status: status["state"] == "deadlocked")
        if how == "term":
            process.signal_group(signal.SIGTERM)
            assert "[deadlock]" in process.wait().stderr
    finding = hpcdiag.report("capture").finding("deadlock")
    assert finding["site"]["line"] == line_of(SOURCE, "the receive")
    assert finding["evidence"]["cycle"] == live["findings"][0]["evidence"]["cycle"]
    hpcdiag("check", "capture").expect(1)


@thorough
def test_cycle_beside_a_working_rank_is_shown_and_not_killed(openmpi, hpcdiag):
    with hpcdiag.start("run", "-o", "capture", *TIMEOUT, "--",
                       *job(openmpi, "two-of-three", 3)) as process:
        status = status_when(hpcdiag, process, has_waited("0-1", "MPI_Recv", 1.5))
        assert [finding["ranks"] for finding in status["findings"]] == ["0-1"]
        (hpcdiag.folder / "go").touch()
        process.wait().expect(HUNG)


@thorough
def test_unbuffered_shows_what_small_messages_hide(mpi, hpcdiag):
    hpcdiag.run(job(mpi, "small-sends"), *TIMEOUT).check().expect(0)
    for option in ("--unbuffered", "--verify"):
        recording = hpcdiag.run(job(mpi, "small-sends"), option, *TIMEOUT, status=HUNG)
        assert option in " ".join(recording.report.finding("deadlock")["notes"])


@thorough
def test_library_that_relies_on_buffering_does_not_fail_the_user(mpi, hpcdiag):
    source = SOURCE.with_name("unsafe_library.c")
    library = mpi.compile(source, "-shared", "-fPIC", name="libscalapack.so")
    command = mpi.launch(2, mpi.compile(source, "-DCALLER", str(library)))
    hpcdiag.run(command, "--verify", *TIMEOUT).check().expect(0)
    recording = hpcdiag.run(command, "--unbuffered", *TIMEOUT, status=HUNG)
    assert recording.report.finding("deadlock")["severity"] == "warning"


@pytest.mark.parametrize("value", ["0", "-1", "soon", "5m", "nan", "1e99"])
def test_bad_timeout_is_refused(value, hpcdiag):
    result = hpcdiag("run", f"--hang-timeout={value}", "--", "touch", "ran").expect(2)
    assert "number of seconds" in result.stderr
    assert list(hpcdiag.folder.iterdir()) == []


def test_status_needs_a_capture(hpcdiag):
    assert "is not a capture" in hpcdiag("status", ".").expect(2).stderr
