"""Whatever goes wrong around the probe, the job's result stands and the report says what it lacks.

Another PMPI tool and an unknown MPI are in test_mpi_recording.py.
"""

import json
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

from support.compiler import compile_program
from support.paths import HPCDIAG, SAMPLES, Unavailable
from support.process import run
from support.source import line_of

PROGRAMS = Path(__file__).parent / "programs" / "faults"
JOB = PROGRAMS / "hardships.c"
RESULT = "result 30\n"
long = pytest.mark.applications


def build(mpi, *flags):
    return mpi.compile(JOB, "-O0", "-pthread", "-lm", *flags)


def assert_unharmed(job):
    assert job.result.stdout == RESULT
    assert "hpcdiag: warning" not in job.result.stderr
    assert (job.report["run"]["ranks"], job.report["run"]["complete"]) == (1, True), job.result
    assert job.report.calls()["MPI_Allreduce"] == 10
    assert job.report.findings(severity="error") == []


def in_own_mounts(script, *arguments, cwd):
    """Runs a script that may mount file systems, which no other process sees."""
    unshare = ["unshare", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if not shutil.which("unshare") or run([*unshare, "true"]).returncode != 0:
        raise Unavailable("this user may not make a mount namespace")
    return run([*unshare, "sh", "-c", script, "sh", *arguments], cwd=cwd)


def on_small_disk(command, folder, full=False):
    """Runs `command` with a file system of 2 MiB at disk/, whose files it then puts in kept/."""
    fill = "cat /dev/zero > disk/filler 2> /dev/null;" if full else ""
    script = (f'mkdir -p disk; mount -t tmpfs -o size=2m none disk || exit 99; {fill} "$@"; '
              "status=$?; cp -r disk kept; exit $status")
    return in_own_mounts(script, *command, cwd=folder)


@pytest.mark.parametrize("command, flags, status", [
    ("run", [], 0), ("run", ["--fail-on", "error"], 3), ("exec", [], 0)])
def test_disk_is_full_before_the_run(mpich, tmp_path, command, flags, status):
    result = on_small_disk([HPCDIAG, command, "-o", "disk/out", *flags, "--", build(mpich)],
                           tmp_path, full=True).expect(status)
    assert result.stdout == RESULT
    assert "running without recording" in result.stderr
    assert "No space left" in result.stderr


def test_floating_point_traps_and_flags_stay_the_jobs_own(hpcdiag, mpich):
    job = [build(mpich), "floats"]
    if run(job).returncode == -signal.SIGFPE:
        pytest.skip("this MPI trips the traps by itself, as newer UCX does in MPI_Init")
    assert_unharmed(hpcdiag.run(job, "--heap", "--stacks"))


def test_disk_fills_during_the_run(hpcdiag, mpich, tmp_path):
    result = on_small_disk([HPCDIAG, "run", "-o", "disk/out", "--", build(mpich), "fill-disk",
                            "disk/filler"], tmp_path).expect(0)
    assert result.stdout == RESULT
    assert result.stderr.count("hpcdiag: warning") == 1
    assert "could not write all of the record: No space left" in result.stderr
    assert hpcdiag.report(tmp_path / "kept" / "out").calls()["MPI_Allreduce"] == 5
    hpcdiag("check", "kept/out").expect(3)


def test_staged_record_outlasts_a_full_disk(hpcdiag, mpich, tmp_path):
    (tmp_path / "node").mkdir()
    result = on_small_disk([HPCDIAG, "run", "-o", "disk/out", "--staging", tmp_path / "node", "--",
                            build(mpich), "fill-disk", "disk/filler"], tmp_path).expect(0)
    assert result.stdout == RESULT
    assert "hpcdiag collect" in result.stderr
    hpcdiag("check", "kept/out").expect(3)
    hpcdiag("collect", "kept/out").expect(0)
    hpcdiag("check", "kept/out").expect(0)


@pytest.mark.parametrize("staged", [False, True])
def test_output_folder_is_removed(hpcdiag, mpich, tmp_path, staged):
    remove = 'mv "$HPCDIAG_OUTPUT" gone && { rm -rf gone || rm -rf gone; }'
    job = hpcdiag.run([build(mpich), "command", remove], "--staging", tmp_path if staged else "off")
    assert job.result.stdout == RESULT
    assert "hpcdiag: warning: cannot" in job.result.stderr
    assert "cannot open the capture" in job.result.stderr
    assert not job.capture.exists()


@pytest.mark.parametrize("staging", ["off", "on"])
def test_no_descriptors_are_left(hpcdiag, mpich, staging):
    job = hpcdiag.run([build(mpich), "no-descriptors"], "--staging", staging)
    assert_unharmed(job)
    assert job.report.calls()["MPI_Barrier"] == 1024
    assert all(site["site"]["line"] for site in job.report["mpi"]["sites"])


@pytest.mark.parametrize("hardship", ["children", "exit-from-thread", "signals"])
def test_job_is_unharmed_and_whole(hpcdiag, mpi, hardship):
    assert_unharmed(hpcdiag.run(mpi.launch(1, build(mpi), hardship)))


@pytest.mark.parametrize("hardship", ["children", "main-thread-ends"])
def test_staged_job_is_unharmed_and_whole(hpcdiag, mpich, hardship):
    assert_unharmed(hpcdiag.run([build(mpich), hardship], "--staging", "on"))


def test_rank_becomes_another_program(hpcdiag, mpich):
    job = hpcdiag.run([build(mpich), "exec"])
    assert job.result.stdout == "replaced\n"
    assert job.report.calls()["MPI_Allreduce"] == 5
    assert "exec" in job.check().expect(3).stdout


@pytest.mark.parametrize("scope", ["local", "global"])
def test_mpi_is_loaded_late(hpcdiag, mpi, scope):
    loader = compile_program(PROGRAMS / "late_loader.c")
    assert_unharmed(hpcdiag.run(mpi.launch(1, loader, build(mpi, "-shared", "-fPIC"), scope)))


@pytest.mark.parametrize("threads", [300, pytest.param(10_000, marks=long)])
def test_short_threads(hpcdiag, mpich, threads):
    few, many = (hpcdiag.run([build(mpich), "short-threads", count]) for count in (10, threads))
    assert_unharmed(many)
    assert many.report.calls()["MPI_Wait"] == threads

    def size(job):
        return sum(file.stat().st_size for file in job.capture.glob("*.hpcd"))
    assert size(many) < size(few) + 500_000


@long
def test_more_call_sites_than_the_tables_hold(hpcdiag, mpich):
    job = hpcdiag.run([build(mpich, "-DTOO_MANY_SITES"), "many-sites"], timeout=600)
    assert_unharmed(job)
    assert job.report.calls()["MPI_Barrier"] == 17 * 1024
    assert any("call sites" in note for note in job.report["run"]["notes"]), job.report["run"]


@pytest.mark.parametrize("requests", [200_000, pytest.param(10_000_000, marks=long)])
def test_very_many_leaked_requests(hpcdiag, mpi, requests):
    job = hpcdiag.run(mpi.launch(1, build(mpi), "leak-requests", requests))
    assert job.result.stdout == RESULT
    leak = job.report.finding("request-leak")
    assert (leak["count"], leak["site"]["line"]) == (requests, line_of(JOB, "MPI_Isend"))


def test_address_sanitizer(hpcdiag, mpi):
    assert_unharmed(hpcdiag.run(mpi.launch(1, build(mpi, "-fsanitize=address"), "children"),
                                env={"ASAN_OPTIONS": "detect_leaks=0"}))


@pytest.mark.parametrize("kills", [6, pytest.param(200, marks=long)])
def test_sigkill_at_any_moment_leaves_a_readable_capture(hpcdiag, mpich, tmp_path, kills):
    program = mpich.compile(PROGRAMS / "killed.c", "-O0", "-pthread")
    chance = random.Random(kills)
    for number in range(kills):
        phase, longest_us = [("start", 100_000), ("work", 30_000), ("exit", 8000)][number % 3]
        delay = int(longest_us * chance.random() ** 3)
        capture = tmp_path / f"out-{number}"
        staging = tmp_path if number % 2 else "off"
        result = hpcdiag("exec", "-o", capture, "--staging", staging, "--", program, phase, delay)
        assert result.returncode in (-signal.SIGKILL, 0)
        if number % 2:
            hpcdiag("collect", capture).expect(0)
        report = hpcdiag.report(capture)
        context = json.dumps([phase, delay, report["run"]])
        assert report["run"]["ranks"] == 1, context
        assert "damaged" not in context
        assert report.findings(severity="error") == [], context
        assert result.stdout == "" or report.calls()["MPI_Barrier"] == 1, context
        assert phase == "exit" or not report["run"]["complete"], context
        assert result.returncode != 0 or report["run"]["complete"], context


def test_read_only_capture_is_read(hpcdiag, mpich, tmp_path):
    hpcdiag("exec", "-o", "out", "--", build(mpich), "leak-requests", 3).expect(0)
    before = sorted(os.listdir(tmp_path / "out"))
    script = 'mount --bind -o ro out out || exit 99; "$@"'
    result = in_own_mounts(script, HPCDIAG, "check", "out", cwd=tmp_path).expect(1)
    assert f"hardships.c:{line_of(JOB, 'MPI_Isend')}" in result.stdout
    assert (result.stderr, sorted(os.listdir(tmp_path / "out"))) == ("", before)


@pytest.mark.parametrize("place", [".", ".debug"])
def test_lines_come_from_a_separate_debug_file(hpcdiag, mpich, tmp_path, place):
    source = SAMPLES / "request-leak" / "halo.c"
    program = shutil.copy(mpich.compile(source), tmp_path)
    (tmp_path / place).mkdir(exist_ok=True)
    debug = tmp_path / place / "halo.debug"
    run(["objcopy", "--only-keep-debug", program, debug]).expect(0)
    run(["objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program]).expect(0)
    job = hpcdiag.run(mpich.launch(1, program))
    assert job.report.finding("request-leak")["site"]["line"] == line_of(source, "expect:")

    # Another build's file must not lend its lines.
    run(["objcopy", "--only-keep-debug", mpich.compile(source, "-O0"), debug]).expect(0)
    (job.capture / "symbols.json").unlink()
    assert hpcdiag.report(job.capture).finding("request-leak")["site"]["line"] is None
