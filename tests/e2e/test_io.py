"""File I/O: what is counted, where it is blamed, and that watching it does no harm."""

import os

import pytest

from support.compiler import compile_program
from support.paths import ROOT, SYSTEM_PYTHON

PROGRAMS = ROOT / "tests" / "e2e" / "programs" / "io"
BLOCK = 1 << 16


def files_in(folder, report):
    return {os.path.basename(file["path"]): file for file in report["io"]["files"]
            if os.path.dirname(file["path"]) == str(folder)}


def site_at(report, source, mark, operation):
    """The one site on the line that ends with `mark`."""
    (line,) = [number for number, text in enumerate(source.read_text().splitlines(), 1)
               if text.endswith(" " + mark)]
    (site,) = [site for site in report["io"]["sites"] if site["operation"] == operation
               and (site["site"]["file"], site["site"]["line"]) == (source.name, line)]
    return site


@pytest.mark.parametrize("flags", [(), ("-O2", "-D_FORTIFY_SOURCE=2", "-D_FILE_OFFSET_BITS=64")],
                         ids=["plain", "fortified"])
def test_every_form_in_c_is_counted_once_at_its_line(flags, hpcdiag):
    source = PROGRAMS / "forms.c"
    recording = hpcdiag.run([compile_program(source, *flags)])
    report = recording.report
    moved = {name: (file["read_bytes"], file["written_bytes"])
             for name, file in files_in(hpcdiag.folder, report).items()}
    assert moved == {"posix": (4 * BLOCK, 4 * BLOCK), "binary": (2 * BLOCK, 2 * BLOCK),
                     "text": (100000, 100000), "characters": (0, BLOCK), "wide": (0, 100000),
                     "reopened": (0, 100000), "step_*.h5": (0, 5000)}
    for mark in ("posix-open", "posix-write", "posix-sync", "posix-read", "binary-write",
                 "binary-read", "text-write", "text-read", "characters-write", "wide-write",
                 "reopened-write"):
        name, operation = mark.split("-")
        assert site_at(report, source, mark, operation)["path"] == str(hpcdiag.folder / name)
    assert sum(file.stat().st_size for file in recording.capture.glob("*.hpcd")) < 200_000


def test_lines_behind_libstdcxx_are_told_apart(hpcdiag):
    source = PROGRAMS / "streams.cpp"
    recording = hpcdiag.run([compile_program(source)])
    report = recording.report
    assert site_at(report, source, "first", "write")["written_bytes"] == 50 * BLOCK
    assert site_at(report, source, "second", "write")["written_bytes"] == 100 * BLOCK
    assert site_at(report, source, "read", "read")["read_bytes"] == 150 * BLOCK
    assert "9.8 MB read and 9.8 MB written" in recording.result.stderr


def test_lines_behind_libgfortran_are_told_apart(hpcdiag):
    source = PROGRAMS / "units.f90"
    report = hpcdiag.run([compile_program(source)]).report
    for mark in ("first", "second"):
        assert site_at(report, source, mark, "write")["written_bytes"] == 4_000_000
    assert files_in(hpcdiag.folder, report)["formatted"]["written_bytes"] == 2_000_000
    assert site_at(report, source, "formatted", "write")["formatting_seconds"] > 0


def test_python_is_counted(hpcdiag):
    report = hpcdiag.run([SYSTEM_PYTHON, "-c", "open('out', 'wb').write(bytes(123456))"]).report
    assert files_in(hpcdiag.folder, report)["out"]["written_bytes"] == 123456


def test_only_files_are_counted(hpcdiag):
    io = hpcdiag.run([compile_program(PROGRAMS / "not_files.c")]).report["io"]
    assert [file["path"] for file in io["files"]] == [str(hpcdiag.folder / "file")]
    assert (io["read_bytes"], io["written_bytes"]) == (0, 5)


def test_mpi_io_is_not_counted_twice(mpi, hpcdiag):
    report = hpcdiag.run(mpi.launch(2, mpi.compile(PROGRAMS / "with_mpi.c"))).report
    files = files_in(hpcdiag.folder, report)
    assert list(files) == ["rank*.dat"]
    assert (files["rank*.dat"]["written_bytes"], files["rank*.dat"]["ranks"]) == (2 * BLOCK, "0-1")
    assert report.calls()["MPI_File_write_at"] == 2


def test_cancellation_signals_and_errno(hpcdiag):
    program = compile_program(PROGRAMS / "hazards.c", "-pthread", "-fexceptions", "-Wl,-z,now")
    report = hpcdiag.run([program]).report
    assert report["run"]["complete"]
    assert files_in(hpcdiag.folder, report)["file"]["written_bytes"] > 1


def test_allocator_that_does_io_is_never_reentered(hpcdiag):
    report = hpcdiag.run([compile_program(PROGRAMS / "allocator.c", "-fno-builtin")]).report
    assert files_in(hpcdiag.folder, report)["allocations"]["written_bytes"] >= 1


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_program(sanitizer, hpcdiag):
    source = PROGRAMS / "streams.cpp"
    program = compile_program(source, f"-fsanitize={sanitizer}")
    if os.spawnl(os.P_WAIT, "/usr/bin/env", "env", "-C", hpcdiag.folder, program) != 0:
        pytest.skip(f"-fsanitize={sanitizer} does not work on this machine")
    report = hpcdiag.run([program]).report
    assert site_at(report, source, "second", "write")["written_bytes"] == 100 * BLOCK
