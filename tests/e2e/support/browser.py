"""Opens HTML reports in headless Chromium, of which each test process starts one."""

import atexit
import fcntl
import functools
import json
import re
import shutil
import subprocess
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from .paths import ROOT, Unavailable
from .process import run

_NPM_LIMIT_S = 600
_VOID_TAGS = {"meta", "input", "br", "hr", "img", "link"}
_DATA = re.compile(r'(?<=id="report-data">)[^<]*')


class _Parser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag: str, attrs: list[tuple[str, Any]]) -> None:
        self.tree.start(tag, dict(attrs))
        if tag in _VOID_TAGS:
            self.tree.end(tag)

    def handle_endtag(self, tag: str) -> None:
        self.tree.end(tag)

    def handle_data(self, data: str) -> None:
        self.tree.data(data)


def _install_driver() -> None:
    with open(ROOT / "package-lock.json") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        probe = "require.resolve('playwright-core'), require.resolve('axe-core')"
        if run(["node", "-e", probe], cwd=ROOT).returncode != 0:
            run(["npm", "ci", "--no-audit", "--no-fund"], cwd=ROOT, timeout=_NPM_LIMIT_S).expect(0)


@functools.cache
def _driver() -> "subprocess.Popen[str]":
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium or not shutil.which("npm"):
        raise Unavailable("chromium or npm is not installed")
    _install_driver()
    driver = subprocess.Popen(["node", Path(__file__).with_suffix(".mjs"), chromium], text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")
    atexit.register(driver.communicate)
    return driver


def _ask(*request: Any) -> Any:
    driver = _driver()
    assert driver.stdin and driver.stdout
    print(json.dumps(request), file=driver.stdin, flush=True)
    line = driver.stdout.readline()
    assert line, "the browser has ended"
    answer = json.loads(line)
    assert not answer["complaints"], "\n".join(answer["complaints"])
    return answer["result"]


class Tab:
    """A page, until the next is opened. A console error or a request fails the test."""

    def __init__(self, page: str, anchor: str = "", theme: str = "light", width: int = 1280):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "report.html")
            file.write_text(page, encoding="utf-8")
            _ask("open", file.as_uri() + anchor, theme, width)
        self.assert_drawn()

    def __call__(self, method: str, *arguments: Any) -> Any:
        """Calls a method of Playwright's page: tab("click", "#id"), tab("keyboard.press", "+")."""
        return _ask("call", method, *arguments)

    def evaluate(self, body: str) -> Any:
        """What the JavaScript function `body` returns."""
        return self("evaluate", f"(async () => {{{body}}})()")

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(f"return [...document.querySelectorAll({json.dumps(selector)})]"
                                  ".map((node) => node.textContent)"))

    def assert_drawn(self) -> None:
        failures = re.findall(r".{0,80}(?:could not be drawn|\bNaN|\[object ).{0,80}",
                              self.texts("main")[0])
        assert not failures, failures

    def accessibility_faults(self) -> list[str]:
        """Those that axe-core calls serious or critical."""
        return list(_ask("audit"))


def page_of(capture: Path) -> str:
    return (capture / "report.html").read_text(encoding="utf-8")


def render(page: str) -> Element:
    """The page's DOM once drawn."""
    parser = _Parser()
    parser.feed(Tab(page)("content"))
    return parser.tree.close()


def text(dom: Element, path: str) -> str:
    """All the text in the first element that the ElementTree `path` matches."""
    element = dom.find(path)
    assert element is not None, f"the page has no {path}"
    return "".join(element.itertext())


def with_data(page: str, **members: Any) -> str:
    """The page with these members of its JSON replaced."""
    return _DATA.sub(
        lambda old: json.dumps({**json.loads(old[0]), **members}).replace("<", r"\u003c"), page)


def evaluate(page: str, body: str) -> Any:
    """What the JavaScript function `body` returns on the drawn page."""
    return Tab(page).evaluate(body)
