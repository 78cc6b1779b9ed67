"""The calls of a tight loop go untimed, and yet no count is lost and no wait is missed."""

import itertools
import struct

import pytest

from support.paths import ROOT
from support.records import images
from support.source import line_of

SOURCE = ROOT / "tests" / "e2e" / "programs" / "mpi" / "repeats.c"
SPINNING = {"OMPI_MCA_mpi_yield_when_idle": "0"}
SENT, RECEIVED = 0, 1
REQUEST = 0


def program(mpi):
    barrier = mpi.compile(SOURCE.with_name("slow_barrier.c"), "-shared", "-fPIC", name="libwait.so")
    return mpi.compile(SOURCE, "-O1", "-pthread", str(barrier))


def record(hpcdiag, command, *flags, status=0):
    """Returns the recording, its process's records, and the figures that the program printed."""
    recording = hpcdiag.run(command, *flags, env=SPINNING, status=status)
    (image,) = images(recording.capture)
    assert any(thread["folded_calls"] for thread in image["threads"]), "every call was timed"
    words = recording.result.stdout.split() if status == 0 else []
    return recording, image, [float(word) for word in words]


def traffic(image, kind):
    channels = [channel for channel in image["channels"] if channel["kind"] == kind]
    return sum(each["count"] for each in channels), sum(each["bytes"] for each in channels)


def test_counts_bytes_and_lifetimes_stay_exact(hpcdiag, mpi):
    recording, image, (size,) = record(hpcdiag, mpi.launch(1, program(mpi), "mixed"))
    calls = recording.report.calls()
    once = ("Irecv", "Iallreduce", "Waitall", "Probe", "Recv", "Waitany", "Sendrecv", "Gather")
    assert {calls[f"MPI_{name}"] for name in once} == {200_000}
    assert (calls["MPI_Isend"], calls["MPI_Wait"]) == (600_000, 199_996)
    assert traffic(image, SENT) == traffic(image, RECEIVED) == (600_000, size)
    assert [image.total("bytes", f"MPI_{name}") for name in ("Recv", "Sendrecv", "Gather")] == [
        size / 3, size / 3, 2_400_000]
    assert sum(gap["count"] for gap in image["gaps"]) == sum(calls.values()) - 1
    assert all(each["bytes"] >> each["size_class"] < each["count"] for each in image["calls"])
    leak = recording.report.finding("request-leak")
    assert (leak["site"]["line"], leak["count"]) == (line_of(SOURCE, "leaks 4"), 4)


def test_so_do_those_of_fortran(hpcdiag, mpi):
    command = mpi.launch(1, mpi.compile(SOURCE.with_suffix(".f90"), "-O1"))
    recording, image, (steps,) = record(hpcdiag, command)
    calls = recording.report.calls()
    assert {calls[f"MPI_{name}"] for name in ("Irecv", "Waitall", "Allreduce", "Iprobe")} == {steps}
    assert traffic(image, SENT) == traffic(image, RECEIVED) == (steps, 22 * steps)
    assert recording.report.finding("request-leak")["count"] == 1


def test_so_do_those_of_threads_that_share_requests(hpcdiag, mpi):
    recording, image, _ = record(hpcdiag, mpi.launch(1, program(mpi), "threads"))
    assert traffic(image, SENT) == traffic(image, RECEIVED) == (100_000, 400_000)
    assert recording.report.status("request-leak") == "passed"


def gaps_between(image, first, second, field="ticks"):
    names = image.functions()
    return sum(gap[field] for gap in image["gaps"]
               if gap["from_site"] < len(names)
               and (names[gap["from_site"]], names[gap["to_site"]]) == (first, second))


# A little longer than an interrupt, shorter than a kernel tick, and longer.
@pytest.mark.parametrize("where, seconds", [
    *itertools.product(["waits", "computes"], ["0.00006", "0.001", "0.025"]),
    ("turns", "0.0001"), ("ends", "0.00006")])
def test_delays_are_put_where_they_came(hpcdiag, any_mpi, where, seconds):
    _, image, (waited, computed, wall) = record(
        hpcdiag, any_mpi.launch(1, program(any_mpi), "delays", where, seconds))
    functions = ("MPI_Barrier", "MPI_Allreduce", "MPI_Allgatherv")
    calls = image.seconds(sum(image.total("ticks", name) for name in functions))
    gaps = image.seconds(sum(gaps_between(image, *pair)
                             for pair in itertools.product(functions, repeat=2)))
    assert image.seconds(image.total("ticks", "MPI_Barrier")) >= waited - 0.02 * wall
    assert image.seconds(gaps_between(image, *functions[:2])) >= computed - 0.02 * wall
    assert calls + gaps == pytest.approx(wall, rel=0.02)


def test_computing_between_unlike_receives_is_not_time_in_mpi(hpcdiag, any_mpi):
    _, image, (computed, wall) = record(hpcdiag, any_mpi.launch(1, program(any_mpi), "sizes"))
    assert image.seconds(gaps_between(image, "MPI_Recv", "MPI_Recv")) >= computed - 0.02 * wall


def test_file_calls_count_for_the_gap_where_they_came(hpcdiag, any_mpi):
    recording, image, _ = record(
        hpcdiag, any_mpi.launch(1, program(any_mpi), "delays", "files", "0"))
    after_barrier = gaps_between(image, "MPI_Barrier", "MPI_Allreduce", "io_ticks")
    assert gaps_between(image, "MPI_Allreduce", "MPI_Barrier", "io_ticks") == 0
    written = max(recording.report["io"]["files"], key=lambda file: file["calls"])
    assert image.seconds(after_barrier) == pytest.approx(written["seconds"], rel=0.1)


def test_a_gap_is_that_of_the_call_before(hpcdiag, any_mpi):
    _, image, _ = record(hpcdiag, any_mpi.launch(1, program(any_mpi), "nested"))
    assert [gaps_between(image, first, "MPI_Allreduce", "count")
            for first in ("MPI_Barrier", "MPI_Allreduce")] == [30, 120]


def test_a_kill_loses_at_most_the_call_in_progress(hpcdiag, mpi):
    unfolded = 0
    for microseconds in range(1000, 9000, 777):
        recording, image, _ = record(
            hpcdiag, mpi.launch(1, program(mpi), "killed", microseconds), status=None)
        *counts, size = struct.unpack("4q", (hpcdiag.folder / "counts").read_bytes())
        calls = recording.report.calls()
        extra = [calls[f"MPI_{name}"] - count
                 for name, count in zip(("Irecv", "Isend", "Waitall"), counts)]
        assert sorted(extra) in ([0, 0, 0], [0, 0, 1])
        ((_, _, messages, sent),) = recording.report["traffic"]["cells"]
        assert 0 <= messages - counts[1] <= 1 and 0 <= sent - size < 16
        requests = [each for each in image["origins"] if each["kind"] == REQUEST]
        assert 0 <= sum(each["created"] for each in requests) - counts[0] - counts[1] <= 1
        assert 0 <= sum(each["ended"] for each in requests) - 2 * counts[2] <= 2
        unfolded += any(each["count"] for each in image["repeats"])
        if unfolded == 2:
            return
    pytest.fail("the reader never had to fold")


def test_a_hang_in_a_repeat_is_diagnosed(hpcdiag, mpi):
    recording, _, _ = record(hpcdiag, mpi.launch(1, program(mpi), "stuck"),
                             "--hang-timeout", "1", status=None)
    finding = recording.report.finding("deadlock")
    assert finding["site"]["line"] == line_of(SOURCE, "never matched") - 1
    assert finding["evidence"]["wanted_tag"] == 77
    assert f"MPI_Waitall at repeats.c:{line_of(SOURCE, 'waits for ever')}" in str(finding)


def test_the_log_has_the_last_calls_and_their_arguments(hpcdiag, mpi):
    _, image, (values, sums, error, op) = record(hpcdiag, mpi.launch(1, program(mpi), "failing"))
    log, progress = image["log"], image["threads"][0]["progress"]
    *earlier, failed, last = (log[number % len(log)] for number in range(progress - 32, progress))
    names = image.functions()
    assert (names[failed["site"]], names[last["site"]]) == ("MPI_Reduce", "MPI_Finalize")
    assert (failed["result"], failed["count"]) == (error, 3) and failed["op"] != op
    assert [each["count"] for each in earlier] == [3, 2] * 15
    assert {(each["send_buffer"], each["receive_buffer"], each["source"], each["op"],
             each["result"], each["datatype"]) for each in earlier
            } == {(values, sums, 0, op, 0, failed["datatype"])}
