"""Jobs that run out of memory. The rule's samples cover Fortran, Python and absurd sizes."""

from pathlib import Path

import pytest

from support import cuda
from support.compiler import compile_program
from support.paths import HPCDIAG, SYSTEM_PYTHON, Unavailable
from support.process import run
from support.source import line_of

pytestmark = pytest.mark.usefixtures("failing_jobs")

PROGRAMS = Path(__file__).parent / "programs" / "memory"
EXHAUST = PROGRAMS / "exhaust.cpp"
FILL = PROGRAMS / "fill.c"
RULE = "out-of-memory"


def exhaust(hpcdiag, case, **options):
    return hpcdiag.run([compile_program(EXHAUST, "-pthread"), case], status=None, **options).report


@pytest.mark.parametrize("case, limit, line, holder", [
    ("small", "ulimit-d", "// small blocks", "// small blocks"),
    ("new", "ulimit-v", "// in a thread", "// set-up"),
    ("mmap", "ulimit-v", "== MAP_FAILED", None)])
def test_failed_allocation_is_named_with_its_limit(hpcdiag, case, limit, line, holder):
    report = exhaust(hpcdiag, case)
    finding = report.finding(RULE)
    assert (finding["severity"], finding["site"]["line"]) == ("error", line_of(EXHAUST, line))
    evidence = finding["evidence"]
    assert (evidence["limit"], evidence["limit_bytes"]) == (limit, 500_000_000)
    assert [each["line"] for each in evidence["lines"]] == [
        line_of(EXHAUST, text) for text in [holder] if text]
    assert finding["remedy"].startswith(f"ulimit -{limit[-1]} ")
    assert all(other["explained_by"] is not None for other in report.findings(severity="error")
               if other != finding)


@pytest.mark.parametrize("case", ["survives", "retries-then-crashes", "survives-then-throws",
                                  "small-and-killed"])
def test_memory_is_not_blamed_without_evidence(hpcdiag, case):
    report = exhaust(hpcdiag, case)
    assert report.findings(RULE) == []
    assert (report["run"]["exit_status"] == 0) == (case == "survives")


def test_failure_in_another_allocators_new(hpcdiag):
    for library in Path("/usr/lib").glob("*/libjemalloc.so.2"):
        finding = exhaust(hpcdiag, "new", env={"LD_PRELOAD": str(library)}).finding(RULE)
        assert finding["site"]["line"] == line_of(EXHAUST, "// in a thread")
        assert finding["evidence"]["limit"] == "ulimit-v"
        return
    raise Unavailable("jemalloc is not installed")


def test_full_gpu(hpcdiag):
    gpu = cuda.choose_gpu(simulated=True)
    source = cuda.PROGRAMS / "too_large.cu"
    program = gpu.compile(source)
    finding = hpcdiag.run([program], status=1, env=gpu.environment()).report.finding(RULE)
    assert (finding["severity"], finding["site"]["line"]) == ("error", line_of(source, "&solver"))
    evidence = finding["evidence"]
    assert (evidence["limit"], evidence["requested_bytes"]) == ("gpu", 1 << 40)
    assert [(each["line"], each["bytes"]) for each in evidence["lines"]] == [
        (line_of(source, "&mesh"), 30 << 20)]
    retried = hpcdiag.run([program, "retry"], status=134, env=gpu.environment())
    assert retried.report.findings(RULE) == []


def test_files_of_cgroup_v2(hpcdiag):
    """In a mount namespace where the files are the test's, and a rank plays the kernel."""
    namespace = ["unshare", "--map-root-user", "--mount"]
    if run([*namespace, "mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"]).returncode != 0:
        raise Unavailable("this user cannot make a mount namespace")
    script = """set -e; mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup; mkdir -p job/step
        echo '0::/job/step' >cgroup; mount --bind cgroup /proc/$$/cgroup
        echo 100000000 >job/memory.max; echo max >job/step/memory.max
        printf 'oom 4\\noom_kill 4\\n' >job/memory.events
        exec "$0" -c "$1" """
    work = ("import os, pathlib, time\n"
            "pathlib.Path('job/memory.events').write_text('oom 5\\noom_kill 5\\n')\n"
            "time.sleep(0.5)\nos.abort()")
    report = hpcdiag.run([*namespace, "sh", "-c", script, SYSTEM_PYTHON, work], status=134).report
    evidence = report.finding(RULE)["evidence"]
    assert (evidence["cause"], evidence["cgroup"], evidence["limit_bytes"]) == (
        "other-process-killed", "/sys/fs/cgroup/job", 100_000_000)


@pytest.mark.applications
@pytest.mark.parametrize("form", ["run", "exec"])
def test_kill_in_a_real_cgroup(hpcdiag, mpi, form):
    limited = [PROGRAMS / "in-cgroup", 400 << 20]
    if run([*limited, "true"]).returncode != 0:
        raise Unavailable("this user cannot make a cgroup with a memory limit")
    job = [mpi.compile(FILL), 1, 600]
    command = ([HPCDIAG, "run", "-o", "out", "--", *mpi.launch(3, *job)] if form == "run"
               else mpi.launch(3, HPCDIAG, "exec", "-o", "out", "--", *job))
    assert run([*limited, *command], cwd=hpcdiag.folder).returncode != 0
    finding = hpcdiag.report(hpcdiag.folder / "out").finding(RULE)
    assert (finding["ranks"], finding["site"]["line"]) == ("1", line_of(FILL, "malloc"))
    assert finding["severity"] == "error" or form == "exec"
    evidence = finding["evidence"]
    assert (evidence["limit"], evidence["limit_bytes"]) == ("cgroup", 400 << 20)
