"""The HTML report of real jobs, in a real browser."""

from support.browser import evaluate, render, text, with_data
from support.paths import SAMPLES
from support.source import line_of

LEAK = SAMPLES / "request-leak" / "halo.c"
CUT_SHORT = SAMPLES / "request-pileup" / "cut_short.c"
MARKUP = "<!--<script></script><img src=x>"


def page_of(recording):
    return (recording.capture / "report.html").read_text(encoding="utf-8")


def test_page_shows_the_leak_and_keeps_markup_as_text(hpcdiag, any_mpi):
    recording = hpcdiag.run(any_mpi.launch(2, any_mpi.compile(LEAK), MARKUP, "bad\udcff"))
    dom = render(page_of(recording))
    place = f"halo.c:{line_of(LEAK, 'MPI_Isend')} in exchange_halo"
    leak = recording.report.finding("request-leak")

    assert text(dom, ".//h1") == "1 error"
    assert dom.find(".//*[@id='incomplete']") is None
    assert "open" in dom.find(".//*[@id='finding-0']").attrib
    for part in (leak["summary"], place, "MPI_Isend(edge, kEdge", leak["fix"]):
        assert part in text(dom, ".//*[@id='finding-0']")
    rows = [[text(cell, ".") for cell in row] for row in dom.iterfind(".//*[@id='mpi']//tr")]
    assert ["MPI_Isend", place, "0-1", "100", "51 kB"] in [row[:5] for row in rows]
    assert dom.find(".//*[@id='memory']//polyline") is not None
    assert "handle-leak" in text(dom, ".//*[@id='rules']")

    assert f"'{MARKUP}' bad\ufffd" in text(dom, ".//*[@id='verdict']//pre")
    assert len(dom.findall(".//script")) == 2
    assert not dom.findall(".//*[@src]")
    targets = {f"#{element.get('id')}" for element in dom.iterfind(".//*[@id]")}
    assert {element.get("href") for element in dom.iterfind(".//*[@href]")} <= targets


INTERACTIONS = """
    const all = (selector, root = document) => [...root.querySelectorAll(selector)];
    const texts = (selector, root) => all(selector, root).map((node) => node.textContent);
    const seen = {first: all("#verdict .card")[0].id, verdict: texts("h1")[0]};

    const [functions, sites] = all("#mpi .card");
    const names = (table) => texts("td:first-child", table);
    seen.shown = names(functions).length;
    all(".table > button", functions)[0].click();
    all("th button", functions).find((button) => button.textContent === "Calls").click();
    seen.sorted = names(functions);
    const filter = all("input", sites)[0];
    filter.value = "ISEND";
    filter.dispatchEvent(new Event("input"));
    seen.filtered = names(sites);

    const plot = all("#memory figure")[0];
    seen.axes = texts("svg text", plot);
    for (let press = 0; press < 20; ++press) {
      plot.firstChild.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowLeft"}));
    }
    seen.legend = texts("figcaption", plot)[0];
    const stacked = timePlot({label: "", yTitle: "Heap", yUnit: "count", stacked: true, series: [
      {name: "a", points: [[0, 10], [2, 10]]}, {name: "b", points: [[0, 0], [1, 20], [2, 0]]}]});
    seen.stacked = [texts("text", stacked).slice(0, 4), all("polygon", stacked).length];

    const symptom = document.querySelector("#finding-0 #finding-1");
    seen.folded = !symptom.open;
    location.hash = "finding-1";
    dispatchEvent(new Event("hashchange"));
    seen.revealed = symptom.open;
    return seen;
"""


def test_page_of_an_aborted_job_warns_first_and_can_be_explored(hpcdiag, any_mpi):
    recording = hpcdiag.run(any_mpi.launch(1, any_mpi.compile(CUT_SHORT)), status=None)
    report = recording.report
    pileup = report.finding("request-pileup")
    calls = [{"function": f"f{n}", "count": n, "bytes": 0, "seconds": 1} for n in range(20)]
    curve = [[0, 0], [40, 40e6]]
    seen = evaluate(with_data(
        page_of(recording),
        findings=[pileup, pileup],
        verdict={**report["verdict"],
                 "causes": [{"finding": 0, "severity": "warning", "symptoms": [1]}]},
        mpi={**report["mpi"], "calls": calls},
        memory={"peak_resident_bytes": 40e6, "ranks": [
            {"rank": 0, "resident_bytes": curve, "anonymous_bytes": [], "live_objects": []}]},
    ), INTERACTIONS)

    assert "incomplete" in seen.pop("verdict")
    ticks = ["0", "10", "20", "30", "40"]
    assert seen == {
        "first": "incomplete",
        "shown": 12,
        "sorted": [f"f{n}" for n in reversed(range(20))],
        "filtered": ["MPI_Isend"],
        "axes": [*ticks, *ticks, "Resident memory (MB)", "Time (s)"],
        "legend": "At 20 srank 0:20 MB",
        "stacked": [["0", "10", "20", "30"], 2],
        "folded": True,
        "revealed": True,
    }
