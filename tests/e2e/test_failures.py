"""A failed job's report names the rank that failed first, and the job dies as it would alone."""

import json
import re
import shutil
import signal

import pytest

from support.compiler import compile_program
from support.mpi import NAMES, find_mpi
from support.paths import HPCDIAG, ROOT, SYSTEM_PYTHON, Unavailable
from support.process import run
from support.synthetic import generate

pytestmark = pytest.mark.usefixtures("failing_jobs")

PROGRAMS = ROOT / "tests" / "e2e" / "programs"
C, CPP, FORTRAN, PYTHON = (PROGRAMS / f"failing.{suffix}" for suffix in ("c", "cpp", "f90", "py"))
FLAGS = {C: ("-O0", "-fopenmp", "-fstack-protector-strong", "-lm"), CPP: ("-O0",),
         FORTRAN: ("-O0", "-fcheck=bounds")}
ONE_SCREEN = 40
BROAD = pytest.mark.applications

# The program, how it fails, the rule, its evidence.cause, and words of its summary.
CASES = [
    (C, "null", "crash", "null-address", "a read through a null pointer, at offset 8"),
    (C, "thread-wild", "crash", "wild-address", "a write at 0x123456789000"),
    (C, "null-call", "crash", "wild-jump", "a null address"),
    (C, "in-libc", "crash", "null-address", "inside"),
    (C, "in-mpi", "crash", "null-address", "inside MPI_Gather"),
    (C, "recursion", "crash", "stack-overflow", "(ulimit -s 8192) is full"),
    (C, "thread-recursion", "crash", "stack-overflow", "a thread's stack"),
    (C, "openmp-stack", "crash", "stack-overflow", "an OpenMP thread's stack"),
    (C, "division", "crash", "integer-division", "SIGFPE"),
    (C, "float", "crash", "floating-point-trap", "division by zero"),
    (C, "instruction", "crash", "illegal-instruction", "pfadd needs AMD3DNOW"),
    (C, "trap", "crash", "trap", "SIGILL"),
    (C, "truncated", "crash", "truncated-file", "mapped is shorter than its mapping"),
    (C, "handler-aborts", "crash", "null-address", "a write"),
    (C, "abort", "aborted", "abort", "called abort"),
    (C, "thread-assert", "aborted", "assertion", "assertion failed: zero > 0"),
    (C, "double-free", "aborted", "corrupt-heap", "double free"),
    (C, "smashed-stack", "aborted", "overrun", "stack smashing"),
    (C, "mpi-abort", "aborted", "mpi-abort", "code 3"),
    (C, "exit", "aborted", "exit", "exit(4) while other ranks went on"),
    (C, "thread-_exit", "aborted", "exit", "_exit(5)"),
    (CPP, "range", "aborted", "exception", "std::out_of_range: vector::_M_range_check"),
    (CPP, "own", "aborted", "exception", "mesh::Tangled: cell 7 is inverted; password=***"),
    (CPP, "in-thread", "aborted", "exception", "std::runtime_error: no mesh"),
    (CPP, "caught", "aborted", "mpi-abort", "std::invalid_argument: negative step"),
    (FORTRAN, "null", "crash", "null-address", "a write"),
    (FORTRAN, "error-stop", "aborted", "error-stop", "ERROR STOP: negative density"),
    (FORTRAN, "error-code", "aborted", "error-stop", "status 7"),
    (FORTRAN, "stop", "aborted", "exit", "STOP while other ranks went on: no input"),
    (FORTRAN, "bounds", "aborted", "runtime-error", "above upper bound of 3"),
    (FORTRAN, "open", "aborted", "runtime-error", "Cannot open file 'missing.nml'"),
    (FORTRAN, "mpi-abort", "aborted", "mpi-abort", "code 6"),
]
# These run in CI, on MPICH, which starts faster.
QUICK = {"in-mpi", "recursion", "openmp-stack", "instruction", "truncated", "handler-aborts",
         "double-free", "exit", "own", "open"}
EIGHT_MB_STACK = ["sh", "-c", 'ulimit -s 8192; exec "$@"', "sh"]


def program(mpi, source=C):
    return mpi.compile(source, *FLAGS[source])


def blamed_line(source, how):
    comment = f" at: {how.removeprefix('thread-')}"
    return next(number for number, line in enumerate(source.read_text().splitlines(), 1)
                if line.endswith(comment))


def first_failure(report):
    finding = report["findings"][report["verdict"]["causes"][0]["finding"]]
    assert finding["ended_job"], report["findings"]
    return finding


def assert_blames(report, rule, source, how, ranks="1", victims="0"):
    finding = first_failure(report)
    assert (finding["rule"], finding["severity"], finding["ranks"]) == (rule, "error", ranks)
    assert finding["evidence"]["victims"] == victims
    if how.endswith("recursion"):  # any of its lines may touch the last page
        assert finding["site"]["function"] == "descend"
    else:
        assert finding["site"]["line"] == blamed_line(source, how), finding
    assert report["verdict"]["text"].startswith("The job failed on rank")
    assert len([cause for cause in report["verdict"]["causes"]
                if cause["severity"] == "error"]) == 1
    return finding


@pytest.mark.parametrize("name, source, how, rule, cause, words", [
    pytest.param(name, *case, id=f"{name}-{case[0].suffix[1:]}-{case[1]}",
                 marks=[] if name == "mpich" and case[1] in QUICK else [BROAD])
    for name in NAMES for case in CASES])
def test_failure_is_named(hpcdiag, name, source, how, rule, cause, words):
    mpi = find_mpi(name)
    job = hpcdiag.run([*EIGHT_MB_STACK, *mpi.launch(2, program(mpi, source), how)], status=None)
    finding = assert_blames(job.report, rule, source, how)
    assert finding["evidence"]["cause"] == cause
    assert words in finding["summary"]
    assert finding["last_calls"]
    assert ("inside MPI" in finding["summary"]) == (how == "in-mpi")


def test_report_opens_with_the_failure_and_fits_a_screen(hpcdiag, mpi):
    """The other ranks have survived a fault of their own just before."""
    job = hpcdiag.run(mpi.launch(3, program(mpi), "null", 1, "survive"), status=None)
    assert_blames(job.report, "crash", C, "null", victims="0,2")
    text = hpcdiag("report", job.capture).stdout
    assert text.splitlines()[2].startswith("error[crash]: segmentation fault"), text
    assert "The launcher then ended ranks 0,2." in text
    assert "MPI_Sendrecv of 5 elements to rank 2 (tag 7) from rank 0 (tag 7)" in text
    assert not re.search("not judged|Inconclusive|INCOMPLETE|did not exit normally", text)
    assert len(text.splitlines()) <= ONE_SCREEN
    job.check().expect(1)
    assert "rank 1 died of a signal" in hpcdiag("status", job.capture).stdout


@pytest.mark.parametrize("how, launch, rule, words", [
    ("raise", [], "aborted", "uncaught exception ValueError: 0 cells are too few"),
    pytest.param("raise", ["-m", "mpi4py"], "aborted", "ValueError", marks=BROAD),
    pytest.param("hook", [], "aborted", "ValueError", marks=BROAD),
    pytest.param("thread-hook", [], "aborted", "while handling ValueError", marks=BROAD),
    pytest.param("null", [], "crash", "null pointer", marks=BROAD),
    ("thread-null", ["-X", "faulthandler"], "crash", "null pointer")])
def test_python(hpcdiag, openmpi, how, launch, rule, words):
    job = hpcdiag.run(openmpi.launch(2, openmpi.python(), *launch, PYTHON, how),
                      "--hang-timeout", "0.5", status=None)
    finding = assert_blames(job.report, rule, PYTHON, "null" if rule == "crash" else "raise")
    assert words in finding["summary"]
    if "faulthandler" in launch:
        assert "Fatal Python error: Segmentation fault" in job.result.stderr
    if rule == "aborted":
        private = hpcdiag("report", job.capture, "--no-source", "--format", "json").stdout
        assert "ValueError" in private and "too few" not in private


def test_sys_exit_on_one_rank_explains_the_deadlock(hpcdiag, openmpi, monkeypatch):
    monkeypatch.delenv("OMPI_MCA_async_mpi_finalize")  # the rank must wait in MPI_Finalize
    job = hpcdiag.run(openmpi.launch(2, openmpi.python(), PYTHON, "exit"),
                      "--hang-timeout", "0.5", status=124)
    assert "sys.exit" in assert_blames(job.report, "aborted", PYTHON, "exit")["summary"]


@pytest.mark.parametrize("launched", [False, True])
def test_python_without_mpi(hpcdiag, mpich, tmp_path, launched):
    (tmp_path / "mesh.py").write_text("cells = {}\ncells['north']\n")
    command = [SYSTEM_PYTHON, "mesh.py"]
    job = hpcdiag.run(mpich.launch(2, *command) if launched else command, status=None)
    finding = first_failure(job.report)
    assert finding["summary"] == "uncaught exception KeyError: 'north'"
    assert finding["site"]["line"] == 2


@pytest.mark.parametrize("then, status, severity", [("exit", 134, "error"), ("true", 0, "warning")])
def test_serial_step_of_a_script(hpcdiag, then, status, severity):
    source = PROGRAMS / "steps" / "tool.c"
    tool = compile_program(source, name="tool")
    trial = f"{SYSTEM_PYTHON} -c 'import no_such_module'; " if status == 0 else ""
    job = hpcdiag.run(["sh", "-c", f"{trial}{tool} aborts 0; {then}"], status=status)
    finding = job.report.finding("aborted")
    assert (finding["severity"], finding["ended_job"]) == (severity, status != 0)
    assert "tool-abort" in source.read_text().splitlines()[finding["site"]["line"] - 1]


def test_stack_overflow_without_sampling(hpcdiag, mpich):
    command = [*EIGHT_MB_STACK, *mpich.launch(2, program(mpich), "thread-recursion")]
    job = hpcdiag.run(command, "--no-stacks", status=None)
    assert_blames(job.report, "crash", C, "thread-recursion")


def test_killed_rank_is_told_from_those_that_the_launcher_kills(hpcdiag, mpi):
    job = hpcdiag.run(mpi.launch(4, program(mpi), "kill", 2), status=None)
    finding = first_failure(job.report)
    assert (finding["rule"], finding["severity"], finding["ranks"]) == ("crash", "warning", "2")
    assert "Rank 2 failed first" in finding["notes"][0]
    job.check().expect(3)


def test_program_without_mpi_finalize_is_told_so_first(hpcdiag, mpich):
    report = hpcdiag.run(mpich.launch(2, program(mpich), "all-return"), status=None).report
    cause = report["findings"][report["verdict"]["causes"][0]["finding"]]
    assert cause["rule"] == "missing-finalize"


def test_crash_before_mpi_init(hpcdiag, mpich):
    job = hpcdiag.run(mpich.launch(1, program(mpich), "before-init"), status=None)
    assert_blames(job.report, "crash", C, "before-init", ranks="0", victims="")


def test_survived_faults_are_no_crash(hpcdiag, mpich):
    job = hpcdiag.run(mpich.launch(1, program(mpich), "survives"))
    assert (job.report.status("crash"), job.report.status("aborted")) == ("passed", "passed")


def test_live_job_has_not_failed_and_a_stopped_one_says_so(hpcdiag, mpich, tmp_path):
    command = mpich.launch(2, HPCDIAG, "exec", "-o", "out", "--", program(mpich), "sleep")
    with hpcdiag.start("run", "-o", "out", "--", *command) as job:
        job.wait_for_output("ready")
        report = hpcdiag.report(tmp_path / "out")
        assert report["run"]["problems"] == ["the job is still running"]
        assert report.findings("crash") == []
        job.signal(signal.SIGTERM)
        job.wait()
    for with_manifest in (True, False):
        if not with_manifest:
            (tmp_path / "out" / "job.json").unlink()
        report = hpcdiag.report(tmp_path / "out")
        assert report["run"]["problems"] == ["the job was stopped by SIGTERM"]
        assert report.findings("crash") == report.findings("aborted") == []


def test_exit_from_a_handler_of_the_stop_is_no_fault(hpcdiag, mpich):
    with hpcdiag.start("run", "-o", "out", "--", program(mpich), "sleep-until-stopped") as job:
        job.wait_for_output("ready")
        job.signal(signal.SIGTERM)
        job.wait()
    report = hpcdiag.report("out")
    assert report.findings("missing-finalize") == report.findings("aborted") == []


def test_one_crash_among_many_generated_ranks(hpcdiag, tmp_path):
    capture = generate(tmp_path / "many", 300, crashed=217, solvers=1, timeline_bytes=0)
    text = hpcdiag("report", capture).stdout
    assert "(rank 217)\n  --> solver_0.f90:19" in text
    assert "The launcher then ended ranks 0-216,218-299." in text
    assert len(text.splitlines()) <= ONE_SCREEN


def own_words(result):
    """What the job printed, less what differs between any two runs."""
    lines = re.split(r"\nhpcdiag: ", "\n" + result.stderr)[0].strip().splitlines()
    return [re.sub(r"0x[0-9a-f]+|\d{3,}| +", "_", line) for line in lines]


@pytest.mark.parametrize("name, source, how, sign", [
    ("openmpi", C, "null", "Process received signal"),
    ("mpich", C, "null", "Caught signal 11"),  # UCX
    ("mpich", FORTRAN, "null", "Backtrace for this error"),
    pytest.param("openmpi", C, "abort", "Signal: Aborted", marks=BROAD),
    pytest.param("openmpi", C, "recursion", "signal 11", marks=BROAD),
    pytest.param("openmpi", C, "division", "Integer divide-by-zero", marks=BROAD),
    pytest.param("mpich", CPP, "range", "terminate called", marks=BROAD)])
def test_job_dies_as_it_does_alone(hpcdiag, tmp_path, name, source, how, sign):
    mpi = find_mpi(name)
    command = [*EIGHT_MB_STACK, *mpi.launch(1 if source == C else 2, program(mpi, source), how)]
    bare = run(command, cwd=tmp_path)
    assert sign in bare.stderr
    recorded = hpcdiag.run(command, status=bare.returncode).result
    assert own_words(recorded) == own_words(bare)


@BROAD
def test_core_file_shows_the_faulting_instruction(hpcdiag, mpich, tmp_path):
    with open("/proc/sys/kernel/core_pattern") as pattern:
        if not pattern.read().startswith("core") or not shutil.which("gdb"):
            raise Unavailable("core files go elsewhere, or gdb is not installed")
    hpcdiag.run(["sh", "-c", 'ulimit -c unlimited; exec "$@"', "sh", program(mpich), "null"],
                env={"UCX_HANDLE_ERRORS": "none", "UCX_ERROR_SIGNALS": ""}, status=139)
    shown = run(["gdb", "-batch", "-ex", "p $_siginfo._sifields._sigfault.si_addr", program(mpich),
                 *tmp_path.glob("core*")]).stdout
    assert re.search(rf"#0 .* fail .*failing.c:{blamed_line(C, 'null')}\n", shown), shown
    assert "(void *) 0x8" in shown


@BROAD
def test_sanitizer_still_reports(hpcdiag, mpich):
    sanitized = mpich.compile(C, *FLAGS[C], "-fsanitize=address")
    job = hpcdiag.run(mpich.launch(2, sanitized, "null"), status=None,
                      env={"UCX_ERROR_SIGNALS": ""})
    assert "AddressSanitizer: SEGV on unknown address 0x000000000008" in job.result.stderr
    finding = first_failure(job.report)
    assert (finding["ranks"], finding["site"]["line"]) == ("1", blamed_line(C, "null"))


@BROAD
def test_full_shared_memory(hpcdiag, mpich):
    private = ["unshare", "--mount", "--map-root-user"]
    if run([*private, "true"]).returncode != 0:
        raise Unavailable("no mount namespace can be made")
    script = 'mount -t tmpfs -o size=40m none /dev/shm && exec "$@"'
    job = hpcdiag.run([*private, "sh", "-c", script, "sh",
                       *mpich.launch(2, program(mpich), "full-shm")], status=None)
    assert "/dev/shm is full" in assert_blames(job.report, "crash", C, "full-shm")["summary"]


@BROAD
def test_jvm_handles_its_own_faults(hpcdiag, tmp_path):
    if not shutil.which("java"):
        raise Unavailable("java is not installed")
    job = hpcdiag.run(["java", PROGRAMS / "NullChecks.java"])
    assert job.result.stdout == "survived\n"
    assert job.report.status("crash") == "passed"


@BROAD
def test_first_failure_is_right_in_50_runs_of_8_ranks(hpcdiag, mpi):
    ways = ["null", "abort", "mpi-abort", "exit", "kill"]
    for number in range(50):
        job = hpcdiag.run(mpi.launch(8, program(mpi), ways[number % 5], number % 8), status=None)
        assert first_failure(job.report)["ranks"] == str(number % 8), json.dumps(job.report["run"])
        shutil.rmtree(job.capture)
