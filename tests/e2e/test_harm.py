"""Jobs that fork, take signals or run under other tools end as they do without hpcdiag."""

import re
import shutil
from pathlib import Path

import pytest

from support.compiler import compile_program
from support.paths import BUILD, HPCDIAG, ROOT, SYSTEM_PYTHON, Unavailable
from support.process import run
from support.source import line_of

PROGRAMS = ROOT / "tests" / "e2e" / "programs" / "harm"


@pytest.fixture(params=[(), ("--stacks", "--heap")], ids=["default", "stacks-heap"])
def flags(request):
    return request.param


def footprint(*options):
    return compile_program(PROGRAMS / "footprint.c", "-pthread", "-Wl,-z,now", *options)


def assert_unharmed(recording):
    assert recording.result.stdout == "ok\n", recording.result
    assert recording.report["run"]["complete"], recording.report["run"]
    assert not recording.report.findings(severity="error")


def needs(program):
    if not shutil.which(program):
        raise Unavailable(f"{program} is not installed")


@pytest.mark.parametrize("case", ["openmp", "system-call", "dlopen", "handler", "sandbox"])
def test_forked_children_run_and_leave_the_record_whole(case, flags, hpcdiag):
    program = compile_program(PROGRAMS / "forks.c", "-fopenmp")
    recording = hpcdiag.run([program, case], *flags)
    assert_unharmed(recording)
    assert recording.report["run"]["ranks"] == 1


def test_child_outlives_its_parent(flags, hpcdiag):
    program = compile_program(PROGRAMS / "forks.c", "-fopenmp")
    script = 'for i in 1 2 3 4 5 6 7 8 9 10; do "$@" | cat; done'
    result = run(["sh", "-c", script, "sh", HPCDIAG, "exec", "-o", "capture", *flags, "--", program,
                  "daemon"], cwd=hpcdiag.folder)
    assert result.stdout == "ok\n" * 10, result


@pytest.mark.parametrize("case", ["throw", "dlopen", "longjmp"])
def test_every_write_in_a_signal_handler_is_counted(case, flags, hpcdiag):
    source = PROGRAMS / "handlers.cpp"
    recording = hpcdiag.run([compile_program(source, "-std=c++20", "-pthread"), case], *flags)
    assert recording.report["run"]["complete"]
    (site,) = [site for site in recording.report["io"]["sites"]
               if site["operation"] == "write" and site["path"].endswith("handler.log")]
    assert site["site"]["line"] == line_of(source, "in-handler")
    assert site["written_bytes"] == int(recording.result.stdout)


def test_plugin_constructor_beside_mpi_init(mpi, flags, hpcdiag):
    plugin = compile_program(PROGRAMS / "plugin.c", "-fopenmp", "-shared", "-fPIC", "-DTHREADS=2")
    program = mpi.compile(PROGRAMS / "plugin_beside_init.c", "-pthread")
    for delay_us in (0, 150):
        recording = hpcdiag.run(mpi.launch(1, program, plugin, delay_us), *flags)
        assert recording.report.calls()["MPI_Init_thread"] == 1


def test_dlerror_and_callbacks_survive_mpi_calls_and_forks(mpi, flags, hpcdiag):
    program = mpi.compile(PROGRAMS / "mpi_state.c", "-fopenmp")
    assert_unharmed(hpcdiag.run(mpi.launch(1, program), *flags))


@pytest.mark.parametrize("case", ["signals", "dispositions"])
def test_signals_are_the_jobs_own(case, flags, hpcdiag):
    assert_unharmed(hpcdiag.run([footprint(), case], *flags))


@pytest.mark.parametrize("env", [
    {}, {"LD_PRELOAD": "libc_malloc_debug.so.0", "MALLOC_CHECK_": "3"}], ids=["libc", "checked"])
def test_allocations_go_unnoticed(env, hpcdiag):
    program = compile_program(PROGRAMS / "allocations.c", "-pthread")
    assert_unharmed(hpcdiag.run([program], env=env))


def sampled(*options):
    return compile_program(PROGRAMS / "sampled.c", "-pthread", "-Wl,-z,now", *options)


@pytest.mark.parametrize("case", ["tiny-stacks", "masked-waits", "signal-stacks", "timers",
                                  "filter", "large-handler"])
def test_sampling_signal_goes_unnoticed(case, hpcdiag):
    recording = hpcdiag.run([sampled(), case])
    assert_unharmed(recording)
    assert recording.report["profile"]["samples"] > 0


@pytest.mark.parametrize("source, case", [
    ("forks.c", "dlopen"), ("forks.c", "handler"), ("forks.c", "sandbox"),
    ("footprint.c", "signals"), ("footprint.c", "dispositions"), ("sampled.c", "tiny-stacks"),
    ("sampled.c", "masked-waits"), ("sampled.c", "signal-stacks"), ("sampled.c", "filter"),
    ("sampled.c", "descriptors")])
def test_serial_step_of_a_script_is_unharmed(source, case, hpcdiag):
    options = ["-fopenmp"] if source == "forks.c" else ["-pthread", "-Wl,-z,now"]
    program = compile_program(PROGRAMS / source, *options)
    assert hpcdiag.run(["sh", "-c", '"$0" "$1"; exit', program, case]).result.stdout == "ok\n"


def test_pending_signal_does_not_outlive_exec(hpcdiag):
    assert hpcdiag.run([sampled(), "exec"]).result.stdout == "ok\n"


def test_timers_leave_the_job_its_queued_signals(hpcdiag):
    # The limit is on all of the user's processes, and so on other tests' too.
    queued = int(re.findall(r"SigQ:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    assert_unharmed(hpcdiag.run(["prlimit", f"--sigpending={queued + 300}", sampled(), "queue"]))


def test_gprof_sees_the_same_function(hpcdiag):
    assert_unharmed(hpcdiag.run([sampled("-pg"), "compute"]))
    flat = run(["gprof", "-bp", sampled("-pg")], cwd=hpcdiag.folder).expect(0).stdout
    assert float(re.findall(r"([\d.]+) .* compute\n", flat)[0]) > 90, flat


def test_jvm_runs(hpcdiag):
    needs("java")
    recording = hpcdiag.run(["java", PROGRAMS / "Busy.java"])
    assert recording.result.stdout == "ok\n", recording.result
    assert recording.report["profile"]["samples"] > 50


@pytest.mark.applications
@pytest.mark.parametrize("mode", ["exe", "c-shared"])
def test_go_keeps_its_signal(mode, hpcdiag):
    needs("go")
    built = hpcdiag.folder / "busy"
    run(["go", "build", f"-buildmode={mode}", "-o", built, PROGRAMS / "busy.go"],
        env={"GOCACHE": str(BUILD / "go-cache")}, timeout=300).expect(0)
    later = "import ctypes, sys; sum(range(10**6)); ctypes.CDLL(sys.argv[1]).Work()"
    recording = hpcdiag.run([built] if mode == "exe" else [SYSTEM_PYTHON, "-c", later, built])
    assert recording.result.stdout == "ok\n", recording.result
    assert "sampling stopped" in recording.report["profile"]["notes"][0]


def test_sampler_does_not_reserve_the_stack_limit(flags, hpcdiag):
    limited = 'ulimit -s 1000000 && ulimit -v 1500000 && exec "$0" memory'
    assert_unharmed(hpcdiag.run(["sh", "-c", limited, footprint()], *flags))


def test_job_can_make_a_user_namespace(flags, hpcdiag):
    if run([footprint(), "namespace"]).returncode != 0:
        raise Unavailable("user namespaces are not allowed")
    recording = hpcdiag.run([footprint(), "namespace"], *flags)
    assert_unharmed(recording)
    assert recording.report["cpu"]["ranks"][0]["cpu_s"] > 0.08  # the sampler came back


def test_warning_stays_out_of_a_file_on_descriptor_2(hpcdiag):
    assert "cannot extend" in hpcdiag.run([footprint(), "warning"]).result.stderr
    recording = hpcdiag.run([footprint(), "data"])
    assert (hpcdiag.folder / "data").read_bytes() == b""
    assert "could not write all of the record" in recording.report["run"]["problems"][0]


def test_warning_does_not_raise_sigpipe(hpcdiag):
    script = 'mkfifo pipe; true <pipe & exec 2>pipe; wait; exec "$0" warning'
    assert hpcdiag.run(["sh", "-c", script, footprint()]).result.stdout == "ok\n"


def test_closing_stderr_ends_it(hpcdiag):
    script = '{ "$@" 2>&1 >&3 | { cat; touch saw-end; }; } 3>&1'
    result = run(["bash", "-c", script, "sh", HPCDIAG, "exec", "-o", "capture", "--", footprint(),
                  "end-of-stderr"], cwd=hpcdiag.folder)
    assert result.stdout == "ok\n", result


def test_wrappers_need_little_stack(flags, hpcdiag):
    bare = int(run([footprint(), "stack"], cwd=hpcdiag.folder).expect(0).stdout.split()[0])
    recorded = int(hpcdiag.run([footprint(), "stack"], *flags).result.stdout.split()[0])
    assert recorded - bare < 640


@pytest.mark.parametrize("sanitizer", ["thread", "address"])
def test_sanitizers_find_nothing(sanitizer, flags, hpcdiag):
    recording = hpcdiag.run([footprint(f"-fsanitize={sanitizer}"), "threads"], *flags)
    assert "Sanitizer:" not in recording.result.stderr  # our report names it without a colon
    assert_unharmed(recording)


@pytest.mark.parametrize("seconds", [0.5, pytest.param(10, marks=pytest.mark.applications)])
@pytest.mark.parametrize("sanitizer", ["thread", "address"])
def test_samples_may_interrupt_a_sanitizer(sanitizer, seconds, hpcdiag):
    program = compile_program(PROGRAMS.parent / "stacks" / "hazards.cpp", "-pthread",
                              f"-fsanitize={sanitizer}")
    (hpcdiag.folder / "ignored").write_text("race:ld-linux\n")  # it cannot see the loader's lock
    recording = hpcdiag.run([program, seconds], "--stacks",
                            env={"TSAN_OPTIONS": "suppressions=ignored"})
    assert "Sanitizer:" not in recording.result.stderr  # our report names it without a colon
    assert recording.result.stdout == "0 failures\n"
    assert recording.report["profile"]["samples"] > 10


def test_valgrind_finds_nothing(hpcdiag):
    needs("valgrind")
    command = ["valgrind", "-q", "--error-exitcode=9", footprint(), "threads"]
    assert hpcdiag.run(command).result.stdout == "ok\n"


def test_gdb_does_not_stop_at_our_signal(hpcdiag):
    needs("gdb")
    recording = hpcdiag.run(["gdb", "-batch", "-ex", "run", "--args", HPCDIAG, "exec", "-o",
                             "inner", "--", footprint(), "threads"])
    assert "exited normally" in recording.result.stdout, recording.result
    assert hpcdiag.report(hpcdiag.folder / "inner")["profile"]["samples"] > 0
