"""Recording on the node and copying to the capture. tests/clusters does it on several hosts."""

import os
import signal
import socket
from pathlib import Path

import pytest

from support.paths import HPCDIAG
from support.process import Process, run

JOB = Path(__file__).parent / "programs" / "bad_day.c"
WARNED = JOB.parent / "launch" / "warned.c"
HOST = socket.gethostname()


@pytest.fixture
def node(tmp_path):
    (tmp_path / "node").mkdir()
    return tmp_path / "node"


def containers(capture):
    return sorted(capture.glob("*.hpcd"))


def test_capture_gets_one_file_and_the_node_keeps_nothing(hpcdiag, mpi, node):
    job = hpcdiag.run(mpi.launch(3, mpi.compile(JOB), "leak"), "--staging", node)
    assert (job.report["run"]["ranks"], job.report["run"]["complete"]) == (3, True)
    assert job.report.finding("request-leak")["count"] == 3
    assert len(containers(job.capture)) == 1
    assert [name for name in os.listdir(job.capture) if HOST in name] == \
        [containers(job.capture)[0].name]
    assert os.listdir(node) == []


def test_launches_in_one_script_do_not_replace_each_other(hpcdiag, mpich, node):
    twice = ["sh", "-c", '"$@" && "$@"', "sh", *mpich.launch(2, mpich.compile(JOB))]
    job = hpcdiag.run(twice, env={"HPCDIAG_STAGING": str(node)})
    assert (job.report["run"]["ranks"], job.report["run"]["complete"]) == (4, True)
    assert len(containers(job.capture)) == 2


def test_killed_job_leaves_a_copy_and_the_rest_is_collected(hpcdiag, mpich, node, tmp_path):
    capture = tmp_path / "out"
    command = mpich.launch(2, HPCDIAG, "exec", "-o", capture, "--staging", node, "--",
                           mpich.compile(JOB), "hang")
    with Process(command) as job:
        job.wait_for_output("ready", 2)
        job.wait_until(lambda: hpcdiag.report(capture).calls().get("MPI_Allreduce") == 10)
        assert "still running" in hpcdiag("collect", capture).expect(0).stderr
    assert f"earlier copy from host {HOST}" in hpcdiag("check", capture).expect(3).stdout

    moved = capture.rename(tmp_path / "moved")
    # The killed ranks take a moment to go.
    while "still running" in (said := hpcdiag("collect", moved).expect(0).stderr):
        continue
    assert "collected 2 processes" in said
    assert "earlier copy" not in hpcdiag("check", moved).expect(3).stdout
    assert (len(containers(moved)), os.listdir(node)) == (1, [])
    assert "nothing of this job" in hpcdiag("collect", moved).expect(0).stderr


def test_no_rank_is_blamed_while_another_has_only_an_earlier_copy(hpcdiag, mpich, node, tmp_path):
    def rank(staging):
        return [HPCDIAG, "exec", "-o", tmp_path / "out", "--staging", staging, "--",
                mpich.compile(JOB), "hang"]

    with Process(mpich.launch(1, *rank(node), ":", "-n", "1", *rank("off"))) as job:
        job.wait_for_output("ready", 2)
        job.wait_until(lambda: hpcdiag.report("out").calls().get("MPI_Allreduce") == 10)
    report = hpcdiag.report("out")
    assert "earlier copy" in " ".join(report["run"]["problems"])
    assert report.findings("crash") == []


def signalled(hpcdiag, mpich, node, *arguments):
    """One rank, with nothing of hpcdiag's outside it to collect what it leaves."""
    return hpcdiag.start("exec", "-o", "out", "--staging", node, "--", mpich.compile(WARNED),
                         *arguments)


@pytest.mark.parametrize("number, way", [(signal.SIGTERM, "default"), (signal.SIGUSR2, "default"),
                                         (signal.SIGINT, "default"), (signal.SIGTERM, "again")])
def test_fatal_signal_leaves_nothing_on_the_node(hpcdiag, mpich, node, number, way):
    with signalled(hpcdiag, mpich, node, way) as job:
        job.wait_for_output("ready")
        job.signal(number)
        job.wait().expect(-number)
    assert hpcdiag.report("out").calls()["MPI_Allreduce"] == 7
    assert "earlier copy" not in hpcdiag("check", "out").expect(3).stdout
    assert os.listdir(node) == []


@pytest.mark.parametrize("way", ["sigaction", "signal", "sigwait"])
def test_copy_comes_before_the_jobs_own_handler(hpcdiag, mpich, node, way):
    with signalled(hpcdiag, mpich, node, way) as job:
        job.wait_for_output("ready")
        job.signal(signal.SIGUSR2)
        assert job.wait().expect(-signal.SIGKILL).stdout.endswith("warned\n")
    assert hpcdiag.report("out").calls()["MPI_Allreduce"] == 7


def test_job_sees_its_signals_as_without_staging(hpcdiag, mpich, node):
    with signalled(hpcdiag, mpich, node, "show") as job:
        assert job.wait().expect(0).stdout == run([mpich.compile(WARNED), "show"]).expect(0).stdout


def test_launcher_passes_on_sigterm(hpcdiag, mpi, node):
    with Process(mpi.launch(2, HPCDIAG, "exec", "-o", "out", "--staging", node, "--",
                            mpi.compile(WARNED), "default"), cwd=hpcdiag.folder,
                 env={"OMPI_MCA_odls_base_sigkill_timeout": None}) as job:
        job.wait_for_output("ready", 2)
        job.signal(signal.SIGTERM)
        job.wait()
    assert hpcdiag.report("out").calls()["MPI_Allreduce"] == 14


def test_run_collects_its_own_host(hpcdiag, mpich, node):
    job = hpcdiag.run([mpich.compile(JOB), "sigkill"], "--staging", node, status=137)
    assert job.report.calls()["MPI_Allreduce"] == 5
    assert "earlier copy" not in job.result.stderr
    assert os.listdir(node) == []


def test_what_an_earlier_job_left_is_not_mixed_in(hpcdiag, mpich, node, tmp_path):
    record = ["exec", "-o", "out", "--staging", node, "--", mpich.compile(JOB)]
    hpcdiag(*record, "sigkill").expect(-9)
    (tmp_path / "out").rename(tmp_path / "earlier")
    hpcdiag(*record).expect(0)
    assert hpcdiag.report(tmp_path / "out")["run"]["ranks"] == 1
    hpcdiag("check", "out").expect(0)


def test_bad_settings(hpcdiag, tmp_path):
    assert "absolute path" in hpcdiag("run", "--staging", "scratch", "--", "true").expect(2).stderr
    assert "not a capture" in hpcdiag("collect", tmp_path).expect(2).stderr


@pytest.mark.parametrize("hosts, named", [
    (f"{HOST},gpu[08-10]", "hosts gpu08, gpu09 and gpu10"),
    (f"r[1-2]n[3,5].site,{HOST}", "hosts r1n3, r1n5, r2n3 and r2n5"),
    ("10.0.0.1,10.0.0.2", f"only from host {HOST}")])
def test_absent_hosts_are_named(hpcdiag, hosts, named):
    """One task of a step that Slurm's variables describe."""
    hpcdiag("exec", "-o", "out", "--", "true", env={
        "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_PROCID": "0",
        "SLURM_STEP_NUM_TASKS": "5", "SLURM_STEP_NODELIST": hosts}).expect(0)
    assert named in hpcdiag("check", "out").expect(3).stdout
