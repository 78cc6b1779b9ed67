"""Opens an HTML report in headless Chromium."""

import json
import os
import re
import shutil
import tempfile
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder

from .paths import Unavailable
from .process import run

_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
          "--disable-background-networking", "--disable-component-update",
          "--enable-logging=stderr", "--dump-dom"]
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


def render(page: str) -> Element:
    """The page's DOM once drawn. A script error or a refused request fails the test."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        raise Unavailable("chromium is not installed")
    sandbox = ["--no-sandbox"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        file = Path(folder, "report.html")
        file.write_text(page, encoding="utf-8")
        result = run([chromium, *_FLAGS, *sandbox, f"--user-data-dir={folder}/profile",
                      file.as_uri()]).expect(0)
    assert ":CONSOLE" not in result.stderr, result.stderr
    parser = _Parser()
    parser.feed(result.stdout)
    dom = parser.tree.close()
    assert "could not be drawn" not in text(dom, ".//main"), text(dom, ".//main")
    return dom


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
    """What the JavaScript function `body` returns on the drawn page, whose policy is lifted."""
    page = re.sub(r'<meta http-equiv="Content-Security-Policy"[^>]*>', "", page)
    script = ("<script>addEventListener('load', () => document.body.dataset.result = "
              f"JSON.stringify((() => {{{body}}})()))</script>")
    dom = render(page.replace("</body>", script + "</body>"))
    return json.loads(dom.findall("body")[0].attrib["data-result"])
