"""Updates the man pages from the command's description of itself. `tools/dev man` runs it.

usage: man_pages.py HPCDIAG FOLDER
"""
import datetime
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Dict, Iterator, List

Json = Dict[str, Any]
OPERANDS = ("operand", "operands", "command-line")
LINE_WIDTH = 78
DATE = r"\d{4}-\d\d-\d\d"


def escape(text: str) -> str:
    named = {"\\": r"\e", "-": r"\-", "'": r"\(aq", "`": r"\(ga", '"': r"\(dq"}
    return "".join(named.get(c, c) if ord(c) < 128 else "\\[u%04X]" % ord(c) for c in text)


def text_line(roff: str) -> str:
    return r"\&" + roff if roff.startswith(".") else roff


def inline(markdown: str) -> str:
    markdown = re.sub(r"\[([^]]+)\]\([^)]+\)", r"\1", markdown)
    roff = ""
    for index, piece in enumerate(re.split(r"`(.+?)`|\*\*(.+?)\*\*", markdown)):
        if piece:
            roff += r"\fB%s\fR" % escape(piece) if index % 3 else escape(piece)
    return roff


def prose(markdown: str) -> Iterator[str]:
    """Roff wants short lines, and each sentence on a new one."""
    line = ""
    for word in inline(markdown).split():
        if line and (len(line) + len(word) >= LINE_WIDTH or line.endswith(".")):
            yield text_line(line)
            line = ""
        line += " " + word if line else word
    if line:
        yield text_line(line)


def table(rows: List[str]) -> Iterator[str]:
    """Each row becomes a paragraph under its first cell, since a terminal is narrow."""
    header, _, *body = [[cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)]
                        [1:-1] for row in rows]
    for cells in body:
        # A tag is one line, so a sentence becomes an item.
        is_short = len(inline(cells[0])) < LINE_WIDTH
        yield from ((".TP", text_line(inline(cells[0]))) if is_short
                    else (r".IP \(bu 2", *prose(cells[0]), ".br"))
        for label, cell in zip(header[1:], cells[1:]):
            if cell:
                yield from prose(cell if len(cells) == 2 else "%s: %s." % (label, cell.rstrip(".")))


def blocks(markdown: str) -> Iterator[str]:
    after_heading = False
    for match in re.finditer(r"(?ms)^```.*?^```|^[^\n]+(?:\n(?!```)[^\n]+)*", markdown):
        block, lines = match.group(), match.group().split("\n")
        if block.startswith("#"):
            yield '.SH "%s"' % escape(block.lstrip("# ").upper())
        elif block.startswith("|"):
            yield from table(lines)
        elif block.startswith("- "):
            for item in re.split(r"(?m)^- ", block)[1:]:
                yield from (r".IP \(bu 2", *prose(" ".join(item.split())))
        else:
            if not after_heading:
                yield ".PP"
            if block.startswith("```"):
                code = [text_line(escape(line)) for line in lines[1:-1]]
                yield from (".RS 4", ".nf", *code, ".fi", ".RE")
            else:
                yield from prose(" ".join(lines))
        after_heading = block.startswith("#")


def usage_of(option: Json) -> str:
    name = str(option["name"])
    if option["kind"] in OPERANDS:
        forms = {"operand": name, "operands": name + "...", "command-line": "-- " + name + "..."}
        return forms[option["kind"]]
    value = {"flag": "", "value": " %s", "optional-value": "[=%s]"}[option["kind"]]
    names = option["short_name"] + ", " + name if option["short_name"] else name
    return str(names + (value % option["value_name"] if value else ""))


def command_page(command: Json) -> Iterator[str]:
    operands = [usage_of(option) for option in command["options"] if option["kind"] in OPERANDS]
    yield from (".SH SYNOPSIS", ".B hpcdiag " + command["name"])
    yield escape(" ".join(["[OPTION...]", *operands]))
    yield from (".SH DESCRIPTION", *prose(command["summary"] + "."))
    for paragraph in filter(None, re.split(r"\n(?=[A-Z][a-z ]+:)", command["footer"])):
        yield from (".PP", *prose(paragraph))
    yield ".SH OPTIONS"
    for option in command["options"]:
        yield from (".TP", r"\fB%s\fR" % escape(usage_of(option)), *prose(option["help"]))
    yield from (".TP", r"\fB\-h, \-\-help\fR", "Print this help")
    yield from ('.SH "SEE ALSO"', ".BR hpcdiag (1)")


def rule_page(rule: Json) -> Iterator[str]:
    yield from blocks(rule["page"][rule["page"].index("\n## "):])
    yield from ('.SH "SEE ALSO"', ".BR hpcdiag (1),", r".BR hpcdiag\-check (1)")


def main_page(described: Json) -> Iterator[str]:
    yield from (".SH SYNOPSIS", ".B hpcdiag", "COMMAND [OPTION...]")
    for title, section in (("commands", 1), ("rules", 7)):
        yield ".SH " + title.upper()
        for entry in described[title]:
            yield from (".TP", ".BR %s (%d)" % (escape("hpcdiag-" + entry["name"]), section))
            yield from prose(entry["summary"])


def describe(hpcdiag: str) -> Json:
    return dict(json.loads(subprocess.check_output([hpcdiag, "--describe-internal"]).decode()))


def main(hpcdiag: str, folder: str) -> None:
    described = describe(hpcdiag)
    obsolete = set(Path(folder).glob("man?/*"))

    def write_page(name: str, section: int, summary: str, body: Iterator[str]) -> None:
        path = Path(folder, "man%d" % section, "%s.%d" % (name, section))
        head = '.TH %s %d @DATE@ "hpcdiag %s"' % (name.upper(), section, described["version"])
        lines = [head, ".SH NAME", *prose("%s - %s" % (name, summary.replace("`", ""))), *body]
        page = "\n".join(lines) + "\n"
        obsolete.discard(path)
        # A page's date is that of its last change.
        if not path.exists() or re.sub(DATE, "@DATE@", path.read_text(), count=1) != page:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(page.replace("@DATE@", datetime.date.today().isoformat(), 1))

    write_page("hpcdiag", 1, described["summary"], main_page(described))
    for command in described["commands"]:
        write_page("hpcdiag-" + command["name"], 1, command["summary"], command_page(command))
    for rule in described["rules"]:
        write_page("hpcdiag-" + rule["name"], 7, rule["summary"], rule_page(rule))
    for path in obsolete:
        path.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
