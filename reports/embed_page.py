"""Assembles the HTML report's page from html/ and writes it as C++ that defines page.hpp."""

import base64
import hashlib
import sys
from pathlib import Path
from typing import List

HTML = Path(__file__).parent / "html"


def concatenate(patterns: List[str]) -> str:
    paths = [path for pattern in patterns for path in sorted(HTML.glob(pattern))]
    texts = [path.read_text(encoding="utf-8") for path in paths]
    for path, text in zip(paths, texts):
        for marker in ("</script", "</style", "<!--"):
            if marker in text.lower():
                sys.exit(f"{path}: '{marker}' would break the page that holds this file")
    return "\n".join(texts)


def policy_hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def main(output: Path) -> None:
    style = concatenate(["page.css", "sections/*.css"])
    script = '"use strict";\n' + concatenate(["lib/*.js", "sections/*.js"])
    page = (HTML / "page.html").read_text(encoding="utf-8")
    page = page.replace("@STYLE_HASH@", policy_hash(style)).replace("@STYLE@", style)
    page = page.replace("@SCRIPT_HASH@", policy_hash(script)).replace("@SCRIPT@", script)
    before, after = page.split("@REPORT@")
    output.write_text(
        '#include "reports/page.hpp"\n'
        "namespace hpcdiag::reports {\n"
        f'const char* const kPageBeforeData = R"embedded_page({before})embedded_page";\n'
        f'const char* const kPageAfterData = R"embedded_page({after})embedded_page";\n'
        "}\n",
        encoding="utf-8",
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
