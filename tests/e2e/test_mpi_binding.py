"""Each call reaches the definition that it would without the probe, and is recorded by any name."""

import pytest

from support.compiler import compile_program
from support.paths import ROOT
from support.process import run
from support.records import images
from support.source import line_of

PROGRAMS = ROOT / "tests" / "e2e" / "programs" / "binding"
ONE_WAIT = PROGRAMS.parent / "mpi" / "one_wait.c"
SHARED = ("-shared", "-fPIC", "-Wl,--no-as-needed")
RECEIVED = 1  # ChannelKind::kReceived


def stub_part(name, *flags):
    return str(compile_program(PROGRAMS / "stubs.c", *SHARED, "-O2", *flags, name=f"lib{name}.so"))


def stubs(offset=0):
    # Both kinds of symbol table are read.
    table = "sysv" if offset else "gnu"
    return stub_part("stubs", f"-DOFFSET={offset}", f"-Wl,--hash-style={table}")


def solver(*flags, offset=0):
    return stub_part("solver", "-DSOLVER", *flags, stubs(offset))


def parallel(mpi):
    return mpi.compile(PROGRAMS / "parallel.f90", *SHARED, name="libparallel.so")


def host(*steps):
    return [compile_program(PROGRAMS / "host.c"), *steps]


def printed(recording):
    return sorted(set(recording.result.stdout.splitlines()))


def leaked_lines(report):
    return {finding["site"]["line"]: finding["count"] for finding in report.findings(None, "error")}


@pytest.mark.parametrize("order", ["stubs first", "MPI first", "MPI global later", "underlinked"])
def test_stubs_and_the_real_mpi_each_get_their_own_calls(hpcdiag, mpi, order):
    real = parallel(mpi)
    front = stub_part("front", "-DFRONT", stub_part("bare", "-DSOLVER"), stubs())
    steps = {
        "stubs first": [f"local:{solver()}", "1:solve", f"local:{real}", "2:start"],
        "MPI first": [f"local:{solver()}", f"local:{real}", "2:start", "2:total"],
        "MPI global later": [f"local:{solver()}", f"global:{real}", "2:start"],
        "underlinked": [f"local:{front}", f"global:{real}", "2:start"],
    }[order]
    steps += ["1:solve", "2:total", "1:solve", "1:tail_call", "2:finish"]
    recording = hpcdiag.run(mpi.launch(2, *host(*steps)))
    assert printed(recording) == ["finish 0", "solve 42", "start 0", "tail_call 7", "total 10"]
    assert recording.report.calls() == {
        "MPI_Init": 2, "MPI_Allreduce": 2 * 20 * steps.count("2:total"), "MPI_Finalize": 2}


def test_a_solver_keeps_its_stubs_when_an_earlier_mpi_becomes_global(hpcdiag, mpich):
    real = parallel(mpich)
    steps = [f"local:{real}", f"local:{solver('-DASKS_TIME')}", f"global:{real}",
             "1:start", "2:solve", "1:total", "1:finish"]
    recording = hpcdiag.run(mpich.launch(1, *host(*steps)))
    assert printed(recording) == ["finish 0", "solve 42", "start 0", "total 5"]


def test_a_second_mpi_gets_its_own_calls_and_the_job_does_not_pass(hpcdiag, mpich, openmpi):
    steps = [f"local:{parallel(mpich)}", f"local:{parallel(openmpi)}",
             "1:start", "2:start", "1:total", "2:total", "1:finish", "2:finish"]
    recording = hpcdiag.run(openmpi.launch(1, *host(*steps)))
    assert printed(recording) == ["finish 0", "start 0", "total 5"]
    assert recording.report.calls()["MPI_Allreduce"] == 20
    assert "two MPI libraries" in recording.result.stderr
    recording.check().expect(3)


def test_a_linked_solver_with_stubs(hpcdiag, mpi):
    libraries = stub_part("bare", "-DSOLVER"), stub_part("stubs", "-DOFFSET=0", "-DFORTRAN_ONLY")
    program = mpi.compile(PROGRAMS / "linked_solver.c", "-Wl,--no-as-needed", *libraries)
    recording = hpcdiag.run(mpi.launch(1, program))
    assert printed(recording) == ["7"]
    assert recording.report.calls()["MPI_Bcast"] == 1


def test_a_library_at_the_addresses_of_a_closed_one_is_bound_anew(hpcdiag):
    steps = [f"local:{stubs(0)}", f"local:{stubs(100)}", f"local:{solver()}", "3:solve", "close:",
             f"local:{solver(offset=100)}", "3:solve"]
    recording = hpcdiag.run(host(*steps), status=None)
    assert recording.result.stdout == "solve 42\nsolve 142\n"
    assert "MPI library" not in recording.result.stderr


def test_a_destructor_that_calls_mpi_runs_no_constructor_again(hpcdiag, mpich):
    source = PROGRAMS / "late_finalize.c"
    inner = mpich.compile(source, "-DLIBRARY", *SHARED, "-O2", name="libinner.so")
    program = mpich.compile(source, "-Wl,--no-as-needed", str(inner))
    recording = hpcdiag.run(mpich.launch(1, program))
    assert recording.result.stdout == "constructor\nmain\ndestructor\n"
    assert recording.report.calls() == {"MPI_Init": 1, "MPI_Barrier": 1, "MPI_Finalize": 1}


def assert_ring_is_recorded(recording):
    report = recording.report
    assert leaked_lines(report) == {line_of(PROGRAMS / "ring.F90", "! leak"): 1}
    calls = report.calls()
    assert (calls["MPI_Isend"], calls["MPI_Irecv"], calls["MPI_Waitall"]) == (60, 61, 20)
    (image,) = images(recording.capture)
    arrived = [channel for channel in image["channels"] if channel["kind"] == RECEIVED]
    assert {channel["peer"] for channel in arrived} == {0}
    assert sum(channel["bytes"] for channel in arrived) == 30 * 5 * 8


@pytest.mark.parametrize("flag", ["-fsecond-underscore", "-fno-underscoring", "-DPROFILING"])
def test_every_fortran_spelling_is_recorded(hpcdiag, mpi, flag):
    assert_ring_is_recorded(hpcdiag.run(mpi.launch(1, mpi.compile(PROGRAMS / "ring.F90", flag))))


def test_upper_case_fortran_names_are_recorded(hpcdiag, mpi):
    names = ("init", "irecv", "isend", "waitall", "waitsome", "finalize")
    compiled = mpi.compile(PROGRAMS / "ring.F90", "-c", name="ring.o")
    run(["objcopy", *(f"--redefine-sym=mpi_{name}_=MPI_{name.upper()}" for name in names),
         compiled, hpcdiag.folder / "ring.o"]).expect(0)
    run([mpi.compiler("fortran"), "ring.o", "-o", "ring"], cwd=hpcdiag.folder).expect(0)
    assert_ring_is_recorded(hpcdiag.run(mpi.launch(1, "./ring")))


def ring_with_8_byte_integers(mpi, library_name):
    library = mpi.compile(PROGRAMS / "integer8.c", *SHARED, name=library_name)
    return mpi.launch(1, mpi.compile(PROGRAMS / "ring.F90", "-fdefault-integer-8", str(library)))


def test_an_mpi_built_with_8_byte_integers_is_recorded(hpcdiag, mpi):
    assert_ring_is_recorded(hpcdiag.run(ring_with_8_byte_integers(mpi, "libmpi_i8.so")))


def test_an_ilp64_interface_like_intels_is_recorded(hpcdiag, mpich):
    assert_ring_is_recorded(hpcdiag.run(ring_with_8_byte_integers(mpich, "libmpi_ilp64.so")))


def test_calls_through_pmpi_names_are_recorded(hpcdiag, mpi):
    recording = hpcdiag.run(mpi.launch(1, mpi.compile(PROGRAMS / "profiling_names.c", "-O2")))
    assert [recording.report.status(rule) for rule in
            ("request-leak", "handle-leak", "unmatched-message")] == ["passed"] * 3
    assert recording.report.calls()["MPI_Wait"] == 60


def test_a_library_that_asks_for_the_next_definition_is_recorded(hpcdiag, mpich):
    source = PROGRAMS / "deep_bound.c"
    library = mpich.compile(source, "-DLIBRARY", "-DNEXT", *SHARED, name="libnext.so")
    program = mpich.compile(source, "-DRTLD_FLAGS=0")
    assert hpcdiag.run(mpich.launch(1, program, library)).report.status("request-leak") == "passed"


def test_an_opened_library_sees_that_there_is_no_mpi(hpcdiag):
    library = compile_program(PROGRAMS / "optional_mpi.c", *SHARED, name="liboptional.so")
    assert printed(hpcdiag.run(host(f"local:{library}", "1:has_mpi"))) == ["has_mpi 0"]


@pytest.mark.parametrize("ending", [(), ("dlclose",)])
def test_a_library_that_is_bound_past_the_probe_causes_no_false_leak(ending, hpcdiag, mpich):
    source = PROGRAMS / "deep_bound.c"
    library = mpich.compile(source, "-DLIBRARY", *SHARED, name="libdeep.so")
    recording = hpcdiag.run(mpich.launch(1, mpich.compile(source), library, *ending))
    assert recording.report.findings(severity="error") == []
    assert "libdeep.so calls MPI_Wait past hpcdiag" in recording.result.stderr
    recording.check().expect(3)


@pytest.mark.parametrize("flags", [(), ("--heap",)])
def test_calls_through_a_dlopen_handle_are_recorded(hpcdiag, mpi, flags):
    source = PROGRAMS / "through_handle.c"
    library = mpi.compile(PROGRAMS / "world.c", *SHARED, name="libworld.so")
    program = mpi.compile(source, "-Wl,--as-needed")
    report = hpcdiag.run(mpi.launch(1, program, library), *flags).report
    assert leaked_lines(report) == {line_of(source, "// leak"): 1}
    assert report.calls()["MPI_Wait"] == 30


def test_a_tool_that_looks_mpi_up_through_a_handle_does_not_call_itself(hpcdiag, any_mpi):
    tool = any_mpi.compile(PROGRAMS / "layer.c", *SHARED, name="liblayer.so")
    library = any_mpi.compile(PROGRAMS / "world.c", *SHARED, name="libworld.so")
    recording = hpcdiag.run(any_mpi.launch(1, any_mpi.compile(ONE_WAIT, str(tool))),
                            env={"MPI_LIBRARY": str(library)})
    assert recording.result.stdout == "the tool saw a wait\n"
    assert recording.report.status("request-leak") == "passed"


@pytest.mark.parametrize("build", ["program", "plug-in", "address sanitizer"])
def test_lookups_give_what_they_give_in_a_bare_run(hpcdiag, build):
    source = PROGRAMS / "lookups.c"
    if build == "plug-in":
        plugin = compile_program(source, "-DLIBRARY", *SHARED, solver(), name="libplugin.so")
        command = host(f"local:{plugin}", "1:look_up")
    else:
        sanitizer = [] if build == "program" else ["-fsanitize=address"]
        command = [compile_program(source, "-fPIC", "-rdynamic", *sanitizer)]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    bare = run(command, env=env).expect(0).stdout
    assert "own 1" in bare
    assert ("next 1" if build == "plug-in" else "MPI_Init 0, error 1") in bare
    assert hpcdiag.run(command, env=env, status=None).result.stdout == bare
