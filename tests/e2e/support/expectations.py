"""The findings that a sample says it causes, and their comparison with a report."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

from .hpcdiag import Json, Report

SEVERITIES = ("note", "warning", "error")


@dataclass(frozen=True)
class Expectation:
    rule: str
    fields: dict[str, str]  # by dotted path in the finding's JSON

    @staticmethod
    def parse(text: str, source: Path, line: Optional[int]) -> "Expectation":
        """Reads `RULE [SEVERITY] [FIELD=VALUE]...`."""
        rule, *words = shlex.split(text)
        fields = {"site.file": source.name, "site.line": str(line)} if line else {}
        for word in words:
            name, value = ("severity", word) if word in SEVERITIES else word.split("=", 1)
            fields["site.function" if name == "function" else name] = value
        return Expectation(rule, fields)

    def matches(self, finding: Json) -> bool:
        return finding["rule"] == self.rule and all(
            _agrees(_field(finding, name), wanted) for name, wanted in self.fields.items())


def _field(finding: Json, name: str) -> Any:
    value: Any = finding
    for key in name.split("."):
        value = value.get(key) if value else None
    return value


def _agrees(value: Any, wanted: str) -> bool:
    if isinstance(value, (int, float)) and ".." in wanted:
        low, high = wanted.split("..")
        return float(low or "-inf") <= value <= float(high or "inf")
    if value is None or isinstance(value, bool):
        return str(value).lower() == wanted
    return str(value) == wanted


def differences(report: Report, expected: list[Expectation], judged_rules: set[str]) -> list[str]:
    """What is missing from the report, and its errors and `judged_rules` findings beyond that."""
    problems = []
    remaining = report.findings()
    for expectation in expected:
        found = [finding for finding in remaining if expectation.matches(finding)]
        if found:
            remaining.remove(found[0])
        else:
            problems.append(f"missing: {expectation.rule} {expectation.fields}")
    for finding in remaining:
        if finding["severity"] == "error" or finding["rule"] in judged_rules:
            shown = {name: value for name, value in finding.items() if name != "stack"}
            problems.append(f"unexpected: {shown}")
    return problems
