"""Real jobs of four ranks on two hosts, over ssh and under Slurm."""

import shlex
from pathlib import Path

import pytest

from cluster import CLOCK_AHEAD_S, JOB, SEARCH_PATH, wait_for
from support.paths import HPCDIAG, ROOT
from support.source import line_of

WARNED = JOB.parent / "launch" / "warned.c"
FAILING = JOB.parent / "failing.c"
RECIPE = ROOT / "packaging" / "ci" / "slurm-job.sh"
# Launchers send SIGTERM first, on which the ranks would copy everything out.
ONLY_SIGKILL = ["env", "--ignore-signal=TERM"]
SLURM_PLUGINS = {"openmpi": "pmix", "mpich": "pmi2", "new-openmpi": "pmix", "new-mpich": "pmi2"}


def recipe_environment(cluster):
    return {"PATH": f"{HPCDIAG.parent}:{SEARCH_PATH}", "SLURM_MPI_TYPE": "pmix",
            "HPCDIAG_STAGING": str(cluster.local)}


def assert_whole(hpcdiag, name, launches=1):
    report = hpcdiag.report(name)
    run = report["run"]
    assert (run["ranks"], run["hosts"], run["complete"]) == (4 * launches, 2, True), run
    leak = report.finding("request-leak")
    assert (leak["count"], leak["site"]["line"]) == (4 * launches, line_of(JOB, "MPI_Isend"))

    files = sorted(file.name.split("-")[0] for file in (hpcdiag.folder / name).glob("*.hpcd"))
    assert files == ["alpha"] * launches + ["beta"] * launches

    alpha, beta = report["clocks"]["hosts"]
    assert (alpha["host"], alpha["offset_s"]) == ("alpha", 0)
    print(f"clock: off by {beta['offset_s'] + CLOCK_AHEAD_S['beta']:.6f} s, "
          f"bound {beta['error_s']:.6f} s")
    assert abs(beta["offset_s"] + CLOCK_AHEAD_S["beta"]) <= beta["error_s"] + 1e-9 < 5


def test_run(cluster, stack, hpcdiag, work):
    result = cluster.hosts[0].run(HPCDIAG, "run", "-o", "out", "--",
                                  *stack.launch(cluster, stack.compile(JOB), "leak"), cwd=work)
    assert result.expect(0).stdout == "ready\n" * 4
    assert "hosts are on one clock to within" in result.stderr
    assert_whole(hpcdiag, "out")


def test_exec(cluster, stack, hpcdiag, work):
    cluster.hosts[0].run(*stack.launch(cluster, HPCDIAG, "exec", "-o", "out", "--",
                                       stack.compile(JOB), "leak"), cwd=work).expect(0)
    assert_whole(hpcdiag, "out")


@pytest.mark.parametrize("form", ["run", "exec"])
def test_host_that_cannot_see_the_capture_is_named(cluster, stack, hpcdiag, work, form):
    alpha, beta = cluster.hosts
    (hpcdiag.folder / "hidden").mkdir()
    beta.run("mount", "-t", "tmpfs", "-o", "ro", "none", work / "hidden").expect(0)
    record = [HPCDIAG, form, "-o", "hidden/out", "--"]
    program = stack.compile(JOB)
    command = {"run": [*record, *stack.launch(cluster, program)],
               "exec": stack.launch(cluster, *record, program)}[form]
    assert alpha.run(*command, cwd=work).expect(0).stdout == "ready\n" * 4
    said = hpcdiag("check", "hidden/out").expect(3).stdout
    assert "ranks 2-3 of 4" in said
    assert "nothing came from host beta" in said


@pytest.mark.parametrize("how, rank", [("null", 0), ("null", 3), ("abort", 1), ("mpi-abort", 2)])
def test_first_failure_is_named_whatever_the_clocks_say(cluster, stack, hpcdiag, work, how, rank):
    program = stack.compile(FAILING, "mpicc", "-O0", "-fopenmp", "-lm")
    cluster.hosts[0].run(HPCDIAG, "run", "-o", "out", "--",
                         *stack.launch(cluster, program, how, rank), cwd=work)
    finding = hpcdiag.report("out")["findings"][0]
    assert (finding["ended_job"], finding["ranks"]) == (True, str(rank))
    assert finding["evidence"]["host"] == ("alpha" if rank < 2 else "beta")
    assert finding["source_line"].endswith(f"at: {how}")


def test_killed_job_is_collected(cluster, stack, hpcdiag, work):
    alpha, beta = cluster.hosts
    result = alpha.run(HPCDIAG, "run", "-o", "out", "--staging", cluster.local, "--",
                       *stack.launch(cluster, *ONLY_SIGKILL, stack.compile(JOB), "sigkill"),
                       cwd=work)
    assert result.returncode != 0
    assert "beta" in hpcdiag("check", "out").expect(3).stdout

    collect = [cluster.ssh, "beta", HPCDIAG, "collect", work / "out"]
    wait_for(lambda: "collected 2 processes" in alpha.run(*collect).expect(0).stderr, "collect")
    report = hpcdiag.report("out")
    assert (report["run"]["ranks"], report["run"]["hosts"]) == (4, 2)
    assert report.calls()["MPI_Allreduce"] == 20
    assert "collect" not in hpcdiag("check", "out").expect(3).stdout
    assert "hpcdiag" not in beta.run("ls", cluster.local).stdout


def test_running_job_is_read_and_maps_nothing_shared(cluster, slurm, stacks, hpcdiag, work):
    alpha, beta = cluster.hosts
    with alpha.start("srun", "--mpi=pmix", "-N2", "-n4", HPCDIAG, "exec", "-o", "out", "--",
                     *ONLY_SIGKILL, stacks["openmpi"].compile(JOB), "hang", cwd=work) as job:
        job.wait_for_output("ready", 4)
        job.wait_until(lambda: hpcdiag.report("out").calls().get("MPI_Allreduce") == 20)
        for host in cluster.hosts:
            mapped = host.run("sh", "-c", "cat /proc/[0-9]*/maps").stdout
            assert ".hpcd" in mapped
            assert str(cluster.shared) not in mapped
        job_id = alpha.run("squeue", "-h", "-o", "%A").expect(0).stdout.strip()
        alpha.run("scancel", "--signal=KILL", job_id).expect(0)
        job.wait()
    assert "earlier copy from hosts alpha and beta" in hpcdiag("check", "out").expect(3).stdout

    said = alpha.run("srun", "--nodelist=alpha,beta", "--ntasks-per-node=1", HPCDIAG, "collect",
                     "out", cwd=work).expect(0).stderr
    assert said.count("collected 2 processes") == 2
    assert "earlier copy" not in hpcdiag("check", "out").expect(3).stdout


@pytest.mark.parametrize("name", SLURM_PLUGINS)
def test_steps_of_a_batch_script_stay_apart(cluster, slurm, stacks, hpcdiag, work, name):
    srun = f"timeout 20 srun --mpi={SLURM_PLUGINS[name]} -N2 -n4"
    command = shlex.quote(str(HPCDIAG))
    job = f"{shlex.quote(str(stacks[name].compile(JOB)))} leak"
    (hpcdiag.folder / "job.sh").write_text(f"""#!/bin/sh -e
        {srun} {command} exec -- {job}
        {srun} {command} exec -- {job}
        {command} run -o both -- sh -c "{srun} {job} && {srun} {job}"
        """)
    result = cluster.hosts[0].run("sbatch", "--wait", "--parsable", "-N2", "-n4", "-o", "log",
                                  "job.sh", cwd=work)
    if name == "mpich" and result.returncode == 124 and cluster.hosts[0].hangs_at_its_end(
            "srun", "--mpi=pmi2", "-N2", "-n4", "--time=1", stacks[name].compile(JOB), "leak"):
        pytest.xfail("the job also hung in MPI_Finalize without hpcdiag")
    assert result.returncode == 0, (hpcdiag.folder / "log").read_text()
    for step in (0, 1):
        assert_whole(hpcdiag, f"hpcdiag-slurm-{result.stdout.strip()}.{step}")
    assert_whole(hpcdiag, "both", launches=2)


@pytest.mark.parametrize("ending, status", [("well", 0), ("leak", 1)])
def test_slurm_recipe_gates_the_job(cluster, slurm, stacks, work, ending, status):
    cluster.hosts[0].run("sbatch", "--wait", "-N2", RECIPE, stacks["openmpi"].compile(JOB), ending,
                         cwd=work, env=recipe_environment(cluster)).expect(status)


def test_srun_that_drops_the_environment_never_passes(cluster, slurm, stacks, work):
    driver = "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)"
    result = cluster.hosts[0].run(
        HPCDIAG, "run", "--check", "--", "python3", "-c", driver, "srun", "--export=NONE",
        "--mpi=pmix", "-N1", "-n1", stacks["openmpi"].compile(JOB), "leak", cwd=work)
    assert "srun did not pass its environment on" in result.expect(3).stderr


def submit(cluster, hpcdiag, work, *arguments):
    """Returns the job's id once its four ranks are ready."""
    job = cluster.hosts[0].run("sbatch", "--parsable", "-N2", "-n4", "-o", "log", *arguments,
                               cwd=work, env=recipe_environment(cluster)).expect(0).stdout.strip()
    log = hpcdiag.folder / "log"
    wait_for(lambda: log.exists() and log.read_text().count("ready") == 4, "the ranks")
    return job


def wait_for_state(cluster, job, state):
    wait_for(lambda: cluster.hosts[0].run("squeue", "-h", "-t", "all", "-j", job,
                                          "-o", "%T").stdout == f"{state}\n", state)


def test_slurm_recipe_runs_again_when_requeued(cluster, slurm, stacks, hpcdiag, work):
    alpha = cluster.hosts[0]
    hang_once = 'exec "$0" $([ "$SLURM_RESTART_COUNT" ] || echo hang)'
    job = submit(cluster, hpcdiag, work, RECIPE, "sh", "-c", hang_once,
                 stacks["openmpi"].compile(JOB))
    alpha.run("scontrol", "requeue", job).expect(0)
    wait_for_state(cluster, job, "PENDING")
    alpha.run("scontrol", "update", f"JobId={job}", "StartTime=now").expect(0)
    wait_for_state(cluster, job, "COMPLETED")
    hpcdiag("check", f"hpcdiag-{job}").expect(0)
    hpcdiag("check", f"hpcdiag-{job}-attempt1").expect(3)


@pytest.mark.parametrize("form", ["run", "exec"])
@pytest.mark.parametrize("name", ["openmpi", "mpich"])
def test_time_limit_leaves_nothing_on_the_nodes(cluster, slurm, stacks, hpcdiag, work, name, form):
    program = stacks[name].compile(WARNED)
    srun = f"srun --mpi={SLURM_PLUGINS[name]}"
    line = {"run": f"exec hpcdiag run -o out -- {srun}", "exec": f"{srun} hpcdiag exec -o out --"}
    job = submit(cluster, hpcdiag, work, "--time=5", "--wrap", f"{line[form]} {program} default")
    cluster.hosts[0].run("scontrol", "update", f"JobId={job}", "EndTime=now+2").expect(0)
    wait_for_state(cluster, job, "TIMEOUT")
    log = (hpcdiag.folder / "log").read_text()
    assert "DUE TO TIME LIMIT" in log
    assert hpcdiag.report("out").calls()["MPI_Allreduce"] == 28
    assert "earlier copy" not in hpcdiag("check", "out").expect(3).stdout, log


@pytest.mark.parametrize("form", ["run", "exec"])
def test_slurms_memory_limit_is_named(cluster, slurm, stacks, hpcdiag, work, form):
    source = JOB.parent / "memory" / "fill.c"
    srun = "srun --mpi=pmix"
    line = {"run": f"hpcdiag run -o out -- {srun}", "exec": f"{srun} hpcdiag exec -o out --"}
    result = cluster.hosts[0].run("salloc", "-N2", "-n4", "--mem=300M", *line[form].split(),
                                  stacks["openmpi"].compile(source), 3, 400, 15,
                                  cwd=work, env=recipe_environment(cluster))
    assert result.returncode != 0, result
    # Slurm kills all ranks at once, so their last records are still on the nodes.
    for host in cluster.hosts:
        host.run(HPCDIAG, "collect", "out", cwd=work).expect(0)
    # Under `exec`, ranks on other hosts count as running until they have been silent for a while.
    wait_for(lambda: hpcdiag.report("out").findings("out-of-memory"), "the diagnosis")
    finding = hpcdiag.report("out").finding("out-of-memory")
    assert (finding["ranks"], finding["site"]["line"]) == ("3", line_of(source, "malloc"))
    evidence = finding["evidence"]
    assert (evidence["limit"], evidence["limit_bytes"]) == ("slurm", 300 << 20)
    assert "--mem=" in finding["workaround"]


def test_hang_across_hosts_is_ended_and_explained(cluster, stacks, hpcdiag, work):
    stack = stacks["openmpi"]
    result = cluster.hosts[0].run(
        HPCDIAG, "run", "-o", "out", "--hang-timeout", 2, "--",
        *stack.launch(cluster, stack.compile(Path(__file__).with_name("ring.c"))), cwd=work)
    assert "error[deadlock]" in result.expect(124).stderr
    assert hpcdiag.report("out").finding("deadlock")["ranks"] == "0-3"


def test_slurm_host_that_left_nothing_is_named(cluster, slurm, stacks, hpcdiag, work):
    cluster.hosts[0].run("srun", "--mpi=pmix", "-N2", "-n4", HPCDIAG, "exec", "-o", "out", "--",
                         stacks["openmpi"].compile(JOB), cwd=work).expect(0)
    hpcdiag("check", "out").expect(0)
    next((hpcdiag.folder / "out").glob("beta-*")).unlink()
    assert "nothing came from host beta" in hpcdiag("check", "out").expect(3).stdout


def test_standard_abi_is_passed_through(cluster, stacks, hpcdiag, work):
    stack = stacks["new-mpich"]
    result = cluster.hosts[0].run(
        HPCDIAG, "run", "-o", "out", "--",
        *stack.launch(cluster, stack.compile(JOB, "mpicc_abi"), "leak"), cwd=work).expect(0)
    assert result.stdout == "ready\n" * 4
    assert "its calls are not recorded" in result.stderr
    assert "ABI hpcdiag does not know" in hpcdiag("check", "out").expect(3).stdout
