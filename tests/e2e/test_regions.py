"""The region API and its figures. The samples of region-leak cover each language."""

import re
from pathlib import Path

import pytest

from support.browser import render, text
from support.compiler import compile_program
from support.paths import BUILD, SAMPLES, SYSTEM_PYTHON
from support.process import run
from support.source import line_of

PROGRAMS = Path(__file__).parent / "programs" / "regions"
INCLUDE = f"-I{BUILD}/include"
MISUSE = PROGRAMS / "misuse.c"
PATTERNS = PROGRAMS / "patterns.cpp"


def leaks(report):
    return {finding["site"]["line"]: finding for finding in report.findings("region-leak")}


def test_each_region_gets_its_time_and_what_it_kept(hpcdiag, mpi):
    source = PROGRAMS / "timed.c"
    recording = hpcdiag.run(mpi.launch(2, mpi.compile(source, INCLUDE)), "--heap=exact")
    regions = {region["name"]: region for region in recording.report["regions"]["list"]}
    step, work, exchange = (regions[name] for name in ("step", "<b>work</b>\033[31m", "exchange"))
    assert (len(regions), exchange["path"], step["passes"]) == (3, ["step", "exchange"], 20)
    assert step["site"]["line"] == line_of(source, 'begin("step")')

    assert work["seconds"] >= 0.09 and work["mpi_seconds"] == 0
    assert 0 < exchange["mpi_seconds"] <= exchange["seconds"]
    assert step["mpi_seconds"] == pytest.approx(exchange["mpi_seconds"])
    assert step["seconds"] >= work["seconds"] + exchange["seconds"]

    assert work["unreleased"] == {"requests": 0, "handles": 0, "bytes": 20000}
    for region in (step, exchange):
        assert (region["unreleased"]["requests"], region["unreleased"]["handles"]) == (20, 20)
    found = leaks(recording.report)
    assert set(found) == {line_of(source, f"// {what}")
                          for what in ("bytes", "handles", "requests")}
    assert {finding["severity"] for finding in found.values()} == {"error"}

    assert "\033" not in recording.result.stderr
    dom = render((recording.capture / "report.html").read_text(encoding="utf-8"))
    assert "<b>work</b>" in text(dom, ".//*[@id='regions']//table")


@pytest.mark.parametrize("killed", [False, True])
def test_only_what_keeps_rising_is_a_leak(hpcdiag, killed):
    program = compile_program(PATTERNS, INCLUDE, "-pthread")
    recording = hpcdiag.run([program, *["kill"] * killed], "--heap=exact", status=137 * killed)
    found = {line: (finding["cost"]["bytes"], finding["severity"])
             for line, finding in leaks(recording.report).items()}
    assert found == {line_of(PATTERNS, f"// {size} bytes"): (size, "warning" if killed else "error")
                     for size in (1600, 800, 500)}
    recording.check().expect(3 if killed else 1)


def test_bytes_are_not_vouched_for_without_heap(hpcdiag):
    recording = hpcdiag.run([compile_program(PATTERNS, INCLUDE, "-pthread")])
    assert recording.report["regions"]["list"][0]["unreleased"]["bytes"] is None
    assert "--heap" in recording.check("--fail-on", "region-leak").expect(3).stdout


def test_unbalanced_regions_get_a_warning_with_their_line(hpcdiag):
    recording = hpcdiag.run([compile_program(MISUSE, INCLUDE)])
    warnings = {each["name"]: (each["kind"], each["count"], each["site"]["line"])
                for each in recording.report["regions"]["warnings"]}
    assert warnings == {"typo": ("stray-end", 3, line_of(MISUSE, '"typo"')),
                        "forgotten": ("closed-by-outer", 3, line_of(MISUSE, '"forgotten"')),
                        "last": ("never-ended", 1, line_of(MISUSE, '"last"'))}
    assert re.search(r'unbalanced end of region "typo" at misuse\.c', recording.result.stderr)


def test_too_many_regions_are_counted_as_lost(hpcdiag):
    recording = hpcdiag.run([compile_program(MISUSE, INCLUDE), "many"])
    assert len(recording.report["regions"]["list"]) == 1024
    assert "Keep step numbers out of names" in recording.result.stderr
    assert recording.report.status("region-leak") == "not-evaluated"


@pytest.mark.parametrize("flags", [("-no-pie", "-fno-pie", "-std=gnu89"), ("-static",)])
def test_outside_hpcdiag_the_calls_do_nothing(hpcdiag, flags):
    program = compile_program(MISUSE, INCLUDE, "-Wall", "-Wextra", "-Werror", *flags)
    result = run([program]).expect(0)
    assert result.stdout + result.stderr == ""
    if "-static" not in flags:
        assert hpcdiag.run([program]).report["regions"]["list"]


def test_outside_hpcdiag_fortran_and_python_do_nothing(any_mpi):
    fortran = any_mpi.compile(SAMPLES / "region-leak" / "halo_fixed.F90", INCLUDE)
    assert "hpcdiag" not in run(any_mpi.launch(1, fortran)).expect(0).stderr
    script = "import hpcdiag\nwith hpcdiag.region('a'): hpcdiag.region_end('b')"
    env = {"PYTHONPATH": str(BUILD / "lib" / "hpcdiag" / "python")}
    assert run([SYSTEM_PYTHON, "-B", "-c", script], env=env).expect(0).stderr == ""
