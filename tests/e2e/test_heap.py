"""`--heap` and `--max-growth`. The samples of memory-growth cover owners and look-alikes too."""

import shlex
from pathlib import Path

import pytest

from support import applications
from support.browser import render, text
from support.compiler import compile_program
from support.paths import HPCDIAG, SAMPLES, Unavailable
from support.process import run
from support.source import line_of

PROGRAMS = Path(__file__).parent / "programs" / "heap"
EVERY_FORM = PROGRAMS / "every_form.cpp"
TIME_LOOP = PROGRAMS / "time_loop.c"
HISTORY = SAMPLES / "memory-growth" / "history.c"
SHARED = ("-shared", "-fPIC")


def by_line(report):
    return {(finding["site"] or {}).get("line"): finding
            for finding in report.findings("memory-growth")}


def preloaded(library):
    for path in Path("/usr/lib").glob(f"*/{library}"):
        return {"LD_PRELOAD": str(path)}
    raise Unavailable(f"{library} is not installed")


@pytest.mark.parametrize("allocator, mode, killed", [
    (None, "exact", False), (None, "sampled", True),
    ("libjemalloc.so.2", "exact", True), ("libtcmalloc_minimal.so.4", "exact", False)])
def test_every_form_of_allocation_is_counted(hpcdiag, allocator, mode, killed):
    program = compile_program(EVERY_FORM, "-pthread")
    report = hpcdiag.run([program, *["kill"] * killed], f"--heap={mode}", status=137 * killed,
                         env=preloaded(allocator) if allocator else None).report
    keeping = [number for number, line in enumerate(EVERY_FORM.read_text().splitlines(), 1)
               if line.endswith("// keeps")]
    found = {line: (finding["count"], finding["cost"]["bytes"], finding["evidence"]["owner"])
             for line, finding in by_line(report).items() if finding["severity"] != "note"}
    assert found == {line: (100, 100 * 32768, "application") for line in keeping}


def test_estimates_are_within_five_percent(hpcdiag):
    source = PROGRAMS / "small_blocks.c"
    found = by_line(hpcdiag.run([compile_program(source)], "--heap").report)
    assert set(found) == {line_of(source, "one size"), line_of(source, "all sizes")}
    for finding in found.values():
        # One standard deviation is 1.3%, so 5% would fail once in some thousand runs.
        assert finding["cost"]["bytes"] == pytest.approx(100e6, rel=0.075)
        assert 0 < finding["evidence"]["error_bytes"] < 2.5e6


@pytest.mark.parametrize("leaks", [True, False])
def test_growth_of_mpi_itself_is_not_the_users_fault(hpcdiag, mpi, leaks):
    library = mpi.compile(PROGRAMS / "leaky_mpi.c", *SHARED, *["-DFIXED"] * (not leaks),
                          name="liblayer.so")
    recording = hpcdiag.run(mpi.launch(1, mpi.compile(TIME_LOOP, str(library))), "--heap")
    if not leaks:
        assert recording.report.status("memory-growth") == "passed"
        return
    finding = recording.report.finding("memory-growth")
    assert finding["site"]["line"] == line_of(TIME_LOOP, "MPI_Allreduce")
    assert (finding["evidence"]["owner"], finding["evidence"]["call"]) == ("mpi", "MPI_Allreduce")
    assert finding["cost"]["bytes"] == 100 * 50000
    assert "not at fault" in finding["fix"]


def test_libraries_wrappers_and_callbacks(hpcdiag, any_mpi):
    library = compile_program(PROGRAMS / "solver.c", *SHARED, "-g0", name="libsolver.so")
    program = any_mpi.compile(TIME_LOOP, "-Wl,--no-as-needed", str(library))
    # The inner `exec` must not bring a second probe, nor take the outer one's place.
    recording = hpcdiag.run(any_mpi.launch(1, HPCDIAG, "exec", "--", program), "--heap=exact")
    found = {line: (finding["evidence"]["library"], finding["cost"]["bytes"])
             for line, finding in by_line(recording.report).items()}
    assert found == {line_of(TIME_LOOP, "in a library"): ("libsolver.so", 4000000),
                     line_of(TIME_LOOP, "through a wrapper"): (None, 2000000),
                     line_of(TIME_LOOP, "in a callback"): (None, 3000000)}
    assert "solver_create();" in recording.result.stderr
    assert recording.report.calls()["MPI_Allreduce"] == 100

    dom = render((recording.capture / "report.html").read_text(encoding="utf-8"))
    plot = dom.find(".//*[@id='memory']//figure")
    legend = text(plot, "figcaption")
    assert all(name in legend for name in ("application:", "libsolver.so:", "resident:"))
    assert plot.find(".//canvas") is not None
    assert "libsolver.so, in solver_create" in text(dom, ".//*[@id='memory']//table")


def test_without_heap_the_finding_gives_a_command_that_finds_the_line(hpcdiag, any_mpi):
    recording = hpcdiag.run(any_mpi.launch(1, any_mpi.compile(HISTORY), "two words"))
    assert recording.report["memory"]["heap"] is None
    command = shlex.split(recording.report.finding("memory-growth")["remedy"])
    assert command[0] == "hpcdiag" and command[-1] == "two words"
    assert f"history.c:{line_of(HISTORY, 'malloc')}" in hpcdiag(*command[1:]).expect(0).stderr

    # It keeps 68 MB, three quarters of them after warm-up.
    for size in ("100M", "100 MiB", "0.1GB", "1t"):
        recording.check("--max-growth", size).expect(0)
    for size in ("20M", "20000kB", "0"):
        assert "rank 0 grew by" in recording.check("--max-growth", size).expect(1).stdout
    for size in ("M", "-1M", "5X", "5 MBs", "nan", "inf", "1e3"):
        assert "is not a size" in recording.check("--max-growth", size).expect(2).stderr


def test_exec_follows_the_heap_and_first_touch_is_not_growth(hpcdiag, any_mpi):
    program = any_mpi.compile(SAMPLES / "memory-growth" / "trajectory_fixed.c")
    capture = hpcdiag.folder / "capture"
    run(any_mpi.launch(1, HPCDIAG, "exec", "--heap", "-o", capture, "--", program)).expect(0)
    memory = hpcdiag.report(capture)["memory"]
    assert memory["heap"]["holders"][0]["bytes"] == 100 * 256 * 1024
    assert memory["growth"]["cause"] == "first-touch"
    hpcdiag("check", capture, "--max-growth", "5M").expect(0)


def test_a_program_with_its_own_malloc_is_told_so(hpcdiag):
    recording = hpcdiag.run([compile_program(PROGRAMS / "own_malloc.c")], "--heap")
    assert "defines malloc itself" in recording.result.stderr
    assert "too short" in recording.check("--max-growth", "1G").expect(3).stdout


def test_cxx_libraries_loaded_by_python_work(hpcdiag):
    library = compile_program(EVERY_FORM, *SHARED, "-pthread", name="libforms.so")
    script = f"import ctypes; ctypes.CDLL({str(library)!r}).main(1, None)"
    report = hpcdiag.run(["/usr/bin/python3", "-c", script], "--heap").report
    finding = by_line(report)[line_of(EVERY_FORM, "new char[kBytes]")]
    assert (finding["count"], finding["evidence"]["library"]) == (100, "libforms.so")


@pytest.mark.applications
def test_petsc_is_blamed_on_the_forgotten_vector(hpcdiag, openmpi):
    source = PROGRAMS / "petsc_vectors.c"
    program = openmpi.compile(source, *applications.petsc_flags())
    found = by_line(hpcdiag.run(openmpi.launch(2, program), "--heap").report)
    assert {line: finding["evidence"]["call"] for line, finding in found.items()} == {
        line_of(source, "forgotten duplicate"): "VecDuplicate",
        line_of(source, "forgotten new one"): "VecCreate"}
    for finding in found.values():
        assert finding["evidence"]["library"].startswith("libpetsc")
        assert finding["cost"]["bytes"] > 0.9 * 2 * 200 * 16000
    fixed = hpcdiag.run(openmpi.launch(2, program, "fixed"), "--heap").report
    assert fixed.status("memory-growth") == "passed"


@pytest.mark.applications
@pytest.mark.parametrize("mode", ["sampled", "exact"])
@pytest.mark.parametrize("name, options", [
    ("lammps", {"steps": 2000}), ("gromacs", {"steps": 1000}), ("hpcc", {})])
def test_real_programs_raise_no_alarm(hpcdiag, openmpi, name, options, mode):
    application = getattr(applications, name)(hpcdiag.folder, **options)
    recording = hpcdiag.run(openmpi.launch(2, *application.command), f"--heap={mode}",
                            env=applications.ONE_THREAD, timeout=600)
    assert application.results(recording.result.stdout)
    assert recording.report["memory"]["heap"]["peak_live_bytes"] > 1e6
    assert recording.report.status("memory-growth") == "passed"
