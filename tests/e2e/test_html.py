"""The HTML report of real jobs, in a real browser."""

import json
import re
import shutil
import sys

import pytest

from support.browser import Tab, page_of, with_data
from support.mpi import find_mpi
from support.paths import BUILD, ROOT, SAMPLES
from support.process import run
from support.replicas import replicate
from support.samples import all_samples
from support.source import line_of

LEAK = SAMPLES / "request-leak" / "halo.c"
CUT_SHORT = SAMPLES / "request-pileup" / "cut_short.c"
PROGRAMS = ROOT / "tests" / "e2e" / "programs"
MARKUP = "</script><img src=x>"
# cut_short.c piles up its requests and aborts between two samples, which leaves no curve to draw.
FIRST_SAMPLES = {sample.rule: sample for sample in reversed(all_samples())
                 if not (sample.is_fixed or sample.needs_gpu or sample.source == CUT_SHORT)}
CURVE = [[second, second * 1e6] for second in range(41)]
MEMORY = {"peak_resident_bytes": 40e6, "heap": None, "ranks": [
    {"rank": 0, "resident_bytes": CURVE, "anonymous_bytes": [], "live_objects": []}]}


def test_page_shows_the_leak_in_both_themes_and_on_paper(hpcdiag, any_mpi):
    recording = hpcdiag.run(any_mpi.launch(2, any_mpi.compile(LEAK)))
    leak = recording.report.finding("request-leak")
    place = f"halo.c:{line_of(LEAK, 'MPI_Isend')} in exchange_halo"
    page = page_of(recording.capture)
    assert "Permission is hereby granted" in page, "the plot library comes with its licence"
    tab = Tab(page, theme="dark")

    assert tab.texts("h1")[0].startswith("1 error")
    assert tab.texts("#incomplete") == []
    assert tab.texts(".fixes a")[0] == leak["summary"]
    for part in (leak["summary"], place, "MPI_Isend(edge, kEdge", leak["fix"],
                 leak["workaround"]):
        assert part in tab("innerText", "#finding-0")
    assert len(tab.texts("#finding-0 .source:not(.patch) .line-number")) == 7
    assert "MPI_Wait(&sent, MPI_STATUS_IGNORE);" in tab.texts("#finding-0 .patch ins")[0]
    assert "requests:50" in tab.texts("#finding-0 .finding-plot figure:has(canvas)")[0]
    assert f"MPI_Isend{place}0-110051 kB" in "".join(tab.texts("#mpi tr"))
    assert "handle-leak" in tab.texts("#rules")[0]
    assert tab.evaluate("return [...document.links].filter((link) => "
                        "!document.getElementById(link.getAttribute('href').slice(1))).length") == 0

    background = "return getComputedStyle(document.querySelector('.card')).backgroundColor"
    white = "rgb(255, 255, 255)"
    assert tab.evaluate(background) != white
    assert tab.accessibility_faults() == []
    tab("click", "#finding-0 > summary")
    tab.evaluate("addEventListener('beforeprint', () => window.paper = ["
                 f"document.getElementById('finding-0').open, (() => {{{background}}})()])")
    tab("pdf")
    assert tab.evaluate("return paper") == [True, white]
    assert not tab("isVisible", "#finding-0 .finding-plot")
    tab("press", "#dark-theme", "Enter")
    tab("press", ".fixes a >> nth=0", "Enter")
    assert tab.evaluate(background) == white
    assert tab("isVisible", "#finding-0 .finding-plot")
    assert tab.accessibility_faults() == []


@pytest.mark.parametrize("debug, holder", [("-g", ".source mark"), ("-g0", ".stack")])
def test_markup_in_arguments_source_and_symbols_stays_text(hpcdiag, any_mpi, debug, holder):
    program = any_mpi.compile(PROGRAMS / "markup.c", debug)
    recording = hpcdiag.run(any_mpi.launch(1, program, f"<!--<script>{MARKUP}", "bad\udcff"))
    tab = Tab(page_of(recording.capture))

    assert f"'<!--<script>{MARKUP}' bad\ufffd" in tab.texts(".command")[0]
    assert MARKUP in tab.texts(f"#finding-0 {holder}")[0]
    assert len(tab.texts("script")) == 2
    assert tab.texts("[src]") == []


def test_page_of_an_aborted_job_warns_first_and_can_be_explored(hpcdiag, any_mpi):
    recording = hpcdiag.run(any_mpi.launch(1, any_mpi.compile(CUT_SHORT)), status=None)
    report = recording.report

    def saving(seconds):
        return {**report.finding("request-pileup"), "summary": f"{seconds} s", "remedy": "a 'b'",
                "cost": {"seconds": seconds, "bytes": None, "text": None}}

    calls = [{"function": f"f{n}", "count": n, "bytes": 0, "seconds": 1} for n in range(20)]
    tab = Tab(with_data(
        page_of(recording.capture),
        run={**report["run"], "wall_s": 10},
        findings=[saving(1), saving(2), saving(5), saving(0)],
        verdict={**report["verdict"], "causes": [
            {"finding": 0, "severity": "warning", "symptoms": [1]},
            {"finding": 2, "severity": "warning", "symptoms": []},
            {"finding": 3, "severity": "error", "symptoms": []}]},
        mpi={**report["mpi"], "calls": calls},
        memory=MEMORY,
    ), anchor="#finding-1")

    assert "Incomplete" in tab.texts("#verdict .card")[0]
    assert tab.texts(".fixes a") == ["0 s", "5 s", "1 s"]
    assert tab.texts(".saving") == ["saves 5.0 s50% of the run", "saves 1.0 s10% of the run"]

    clipboard = "return navigator.clipboard.readText()"
    tab("press", "#finding-0 #finding-1 .remedy button", "Enter")
    assert tab.evaluate(clipboard) == "a 'b'"
    tab("click", "#finding-2 .finding-foot button")
    assert tab.evaluate(clipboard).endswith("report.html#finding-2")

    functions = "#mpi .card:not(:has(input))"
    assert len(tab.texts(f"{functions} tbody tr")) == 12
    tab("click", f"{functions} .table > button")
    tab("press", f"{functions} th button >> text='Calls'", "Enter")
    assert tab.texts(f"{functions} td:first-child") == [f"f{n}" for n in reversed(range(20))]
    tab("fill", "#mpi input", "ISEND cut_short")
    assert tab.texts("#mpi .card:has(input) td:first-child") == ["MPI_Isend"]

    for _ in range(2):
        tab("press", "#memory .painted", "ArrowLeft")
    assert tab.texts("#memory figcaption") == ["At 36 srank 0:36 MB"]


def test_source_travels_with_the_capture_unless_it_is_left_out(hpcdiag, any_mpi, tmp_path):
    source = tmp_path / "halo.c"
    source.write_text(LEAK.read_text().replace("MPI_Barrier(", "/* patent */ MPI_Barrier("))
    command = any_mpi.launch(2, any_mpi.compile(source), "--case=hunter2")
    recording = hpcdiag.run(command, "--no-source")
    source.unlink()
    private = ("hunter2", "kEdge, MPI_DOUBLE", "patent")

    def report(*flags):
        return hpcdiag("report", recording.capture, "--format", *flags).expect(0).stdout

    whole = report("html")
    assert all(text in whole for text in private)
    for shared in (recording.result.stderr, page_of(recording.capture), *(
            report(form, "--no-source") for form in ("json", "markdown", "sarif", "junit"))):
        assert "halo.c" in shared
        assert not [text for text in private if text in shared]
    assert (json.loads(report("json", "--no-source"))["findings"][0]["fingerprint"] ==
            recording.report["findings"][0]["fingerprint"])


def test_without_the_plot_library_the_build_says_so_and_curves_are_still_drawn(hpcdiag, tmp_path):
    def find_library():
        script = ROOT / "reports/html/plot_library.py"
        return run([sys.executable, script, tmp_path, tmp_path / "b"],
                   env={"PATH": str(tmp_path)}).expect(1).stderr

    message = find_library()
    assert "npm is not installed" in message
    (tmp_path / re.search(r"uplot-\S+\.tgz", message)[0]).write_text("something else")
    assert "does not have the pinned checksum" in find_library()

    run([sys.executable, ROOT / "reports/html/embed_page.py", tmp_path / "page.cpp"]).expect(0)
    before, after = re.findall(r'R"embedded_page\((.*?)\)embedded_page"',
                               (tmp_path / "page.cpp").read_text(encoding="utf-8"), re.DOTALL)[:2]
    report = hpcdiag.run(["true"]).report
    tab = Tab(with_data(before + "{}" + after, **{**report, "memory": MEMORY}))
    assert tab.texts("#memory figcaption")[0].endswith("rank 0:40 MB")
    assert {"Time (s)", "Resident memory (MB)"} < set(tab.texts("#memory .static-plot text"))
    # The curve rises from the origin to 40 s and 40 MB, where the axes have their last ticks.
    end, ticks = tab.evaluate("""
        const plot = document.querySelector("#memory .static-plot");
        const curve = plot.querySelector(".curve");
        const { x, y } = curve.getPointAtLength(curve.getTotalLength());
        const tick = [...plot.querySelectorAll("text")].find((it) => it.textContent === "40");
        const line = [...plot.querySelectorAll("line")].pop();
        return [[x, y], [+tick.getAttribute("x"), +line.getAttribute("y1")]];""")
    assert end == pytest.approx(ticks, abs=0.1)
    assert tab.accessibility_faults() == []


def in_node(script):
    """What `script` prints as JSON. It may import the page's modules by their relative paths."""
    command = ["node", "--input-type=module", "-e", script]
    return json.loads(run(command, cwd=ROOT / "reports" / "html").expect(0).stdout)


def test_every_rule_has_a_plot(hpcdiag):
    imports = "".join(f'import "{path.as_uri()}";'
                      for path in (ROOT / "reports" / "html" / "sections").glob("*.js"))
    plotted = in_node(imports + 'import { findingPlots } from "./lib/sections.js";'
                      "console.log(JSON.stringify([...findingPlots.keys()]))")
    assert set(plotted) == {line.split()[0] for line in hpcdiag("rules").stdout.splitlines()[1:]}


def test_page_words_numbers_as_the_text_report_does(tmp_path):
    table = tmp_path / "numbers.json"
    table.write_text(run([BUILD / "tests" / "print_numbers"]).expect(0).stdout)
    rows = json.loads(table.read_text())
    on_page = in_node(f"""
        import {{ readFileSync }} from "node:fs";
        import * as format from "./lib/format.js";
        const rows = JSON.parse(readFileSync({json.dumps(str(table))}, "utf8"));
        console.log(JSON.stringify(rows.map(([name, value]) => format[name](value))));""")
    assert len(rows) > 10_000
    assert [(*row, text) for row, text in zip(rows, on_page) if row[2] != text][:10] == []


def test_page_of_ten_thousand_ranks_is_small(hpcdiag, any_mpi, tmp_path):
    few = hpcdiag.run(any_mpi.launch(2, any_mpi.compile(LEAK))).capture
    capture = replicate(few, 10_000, tmp_path / "large")
    page = hpcdiag("report", capture, "--format", "html", timeout=900).expect(0).stdout
    shutil.rmtree(capture)

    assert len(page.encode()) < 5e6
    tab = Tab(page)
    assert "500,000 MPI_Isend requests" in tab.texts(".fixes a")[0]
    assert "16 of 10,000 ranks" in tab.texts("#timeline p")[0]


@pytest.mark.applications
@pytest.mark.exclusive
@pytest.mark.parametrize("sample", FIRST_SAMPLES.values(), ids=FIRST_SAMPLES)
def test_each_rule_opens_to_a_plot_that_anyone_can_read(hpcdiag, sample):
    name = sample.mpi_names()[0]
    recording = sample.record(hpcdiag, find_mpi(name) if name else None)
    index = [finding["rule"] for finding in recording.report["findings"]].index(sample.rule)
    for theme in ("light", "dark"):
        tab = Tab(page_of(recording.capture), anchor=f"#finding-{index}", theme=theme)
        assert tab("isVisible", f"#finding-{index} > div > .finding-plot")
        assert tab.accessibility_faults() == []
