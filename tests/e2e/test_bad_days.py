"""Jobs that die and captures that are damaged: what is left is readable, and never passes."""

import os
import random
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.compiler import compile_program
from support.paths import HPCDIAG
from support.source import line_of
from support.terminal import Terminal

PROGRAMS = Path(__file__).parent / "programs"
JOB = PROGRAMS / "bad_day.c"


def assert_cut_short(hpcdiag, capture, errors=()):
    report = hpcdiag.report(capture)
    assert (report["run"]["ranks"], report["run"]["complete"]) == (2, False)
    assert report.calls()["MPI_Allreduce"] == 10
    assert [finding["rule"] for finding in report.findings(severity="error")] == list(errors)
    assert report["mpi"]["mpi_seconds"] <= report["mpi"]["rank_seconds"]
    shares = re.findall(r"([\d.]+)%", hpcdiag("report", capture).stdout)
    assert all(float(share) <= 100 for share in shares)
    hpcdiag("check", capture).expect(1 if errors else 3)
    assert (capture / "report.html").exists()


@pytest.mark.parametrize("ending, errors",
                         [("sigkill", []), ("abort", ["aborted"]), ("segfault", ["crash"])])
def test_rank_dies(hpcdiag, mpi, ending, errors):
    job = hpcdiag.run(mpi.launch(2, mpi.compile(JOB), ending), status=None)
    assert job.result.returncode == job.report["run"]["exit_status"] != 0
    assert "The job failed on rank" in job.result.stderr
    assert_cut_short(hpcdiag, job.capture, errors)


def test_control_c(hpcdiag, mpi, tmp_path):
    command = [HPCDIAG, "run", "-o", "out", "--", *mpi.launch(2, mpi.compile(JOB), "hang")]
    with Terminal(command, cwd=tmp_path) as terminal:
        terminal.wait_for_output("ready", 2)
        terminal.type(b"\x03")
        assert terminal.finish() == hpcdiag.report(tmp_path / "out")["run"]["exit_status"] != 0
        assert "stopped by Ctrl-C" in terminal.stdout
    assert_cut_short(hpcdiag, tmp_path / "out")


@pytest.mark.parametrize("number, kills_rank, status", [
    (signal.SIGINT, False, 130), (signal.SIGTERM, True, 143), (signal.SIGTERM, False, 0)])
def test_command_that_exits_0_on_a_signal(hpcdiag, mpich, number, kills_rank, status):
    """A job may save its state on SIGTERM and succeed; a launcher may hide that ranks died."""
    script = """trap 'kill -KILL $!; exit 0' INT TERM
        if [ $1 = hang ]; then "$0" hang & else "$0" >/dev/null; sleep 100 & echo ready; fi
        wait"""
    with hpcdiag.start("run", "-o", "out", "--", "sh", "-c", script, mpich.compile(JOB),
                       "hang" if kills_rank else "well") as job:
        job.wait_for_output("ready")
        job.signal(number)
        job.wait().expect(status)
    hpcdiag("check", "out").expect(3 if status else 0)


def test_everything_is_killed(hpcdiag, mpich, tmp_path):
    with hpcdiag.start("run", "-o", "out", "--",
                       *mpich.launch(2, mpich.compile(JOB), "hang")) as job:
        job.wait_for_output("ready", 2)
        job.kill()
    report = hpcdiag.report(tmp_path / "out")
    assert (report["run"]["complete"], report["run"]["exit_status"]) == (False, None)
    assert report.calls()["MPI_Allreduce"] == 10
    hpcdiag("check", "out").expect(3)


def test_terminated_job_gets_the_shells_status(hpcdiag):
    with hpcdiag.start("run", "-o", "out", "--", "sh", "-c", "echo ready; exec sleep 100") as job:
        job.wait_for_output("ready")
        job.signal(signal.SIGTERM)
        assert "out/report.html" in job.wait().expect(128 + signal.SIGTERM).stderr


@pytest.mark.parametrize("folder", ["/proc/capture", "/dev/null/capture", "/dev/null"])
def test_unwritable_folder_is_refused_before_the_job(hpcdiag, folder):
    result = hpcdiag("run", "-o", folder, "--", "echo", "started").expect(2)
    assert result.stdout == ""
    assert f"cannot write the capture to '{folder}'" in result.stderr


@pytest.mark.parametrize("launched", [False, True])
def test_static_program(hpcdiag, any_mpi, launched):
    program = compile_program(PROGRAMS / "greeter.c", "-static")
    job = hpcdiag.run(any_mpi.launch(1, program) if launched else [program])
    assert job.result.stdout == "hello\n"
    assert "statically linked" in job.result.stderr
    assert "statically linked" in job.check().expect(3).stdout


def test_setgid_program(hpcdiag, tmp_path):
    groups = [1] if os.geteuid() == 0 else [g for g in os.getgroups() if g != os.getgid()]
    if not groups or os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("cannot make a setgid program here")
    program = shutil.copy(compile_program(PROGRAMS / "greeter.c"), tmp_path)
    os.chown(program, -1, groups[0])
    os.chmod(program, 0o2755)
    assert "setgid" in hpcdiag.run([program]).check().expect(3).stdout


def test_nothing_recorded(hpcdiag, openmpi):  # Hydra can die of SIGPIPE if its ranks end at once
    job = hpcdiag.run(openmpi.launch(2, compile_program(PROGRAMS / "greeter.c")))
    assert job.report["run"]["ranks"] == 0
    assert "nothing was recorded" in job.result.stderr.lower()
    job.check().expect(3)


def test_capture_travels_without_its_program(hpcdiag, mpich, tmp_path):
    program = shutil.copy(mpich.compile(JOB), tmp_path)
    capture = hpcdiag.run(mpich.launch(2, program, "leak")).capture
    os.remove(program)
    moved = capture.rename(tmp_path / "moved")
    site = hpcdiag.report(moved).finding("request-leak")["site"]
    assert site["line"] == line_of(JOB, "MPI_Isend")


def test_damaged_capture_never_passes(hpcdiag, mpich):
    job = hpcdiag.run(mpich.launch(2, mpich.compile(JOB)))
    job.check().expect(0)
    container = sorted(job.capture.glob("*.hpcd"))[0]
    whole = container.read_bytes()
    length = int.from_bytes(whole[16:24], "little")  # ProcessHeader::length
    chance = random.Random(1)
    damaged = [whole[:size] for size in (0, 7, 64, length // 2, length - 1)]
    damaged += [whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1:]
                for at in chance.sample(range(64, length), 10)]
    damaged.append(chance.randbytes(length))
    for content in damaged:
        container.write_bytes(content)
        job.check().expect(3)
        assert hpcdiag.report(job.capture)["run"]["complete"] is False
    container.unlink()
    job.check().expect(3)

    container.write_bytes(whole)
    (job.capture / "job.json").write_text('{"command": [')
    assert job.check().returncode in (2, 3)
