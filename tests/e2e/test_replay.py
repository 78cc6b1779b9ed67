"""Replays stored captures of real jobs against every rule (tests/fixtures/replay/README.md)."""

import re
import tomllib
from dataclasses import replace

import pytest

from support.hpcdiag import Hpcdiag
from support.replay import STATEMENTS, STORE, StoredCapture, parse_finding, stored_captures

CAPTURES = stored_captures()


def replay(capture, folder):
    return Hpcdiag(folder).report(capture.unpack(folder))


@pytest.mark.parametrize("capture", CAPTURES, ids=lambda capture: capture.name)
def test_capture_gets_its_findings_and_no_others(capture, tmp_path):
    statement = capture.statement()
    report = replay(capture, tmp_path)
    problems = statement.problems(report)
    problems += [f"{finding['rule']} has no step for a user who cannot change the program"
                 for finding in report["findings"] if not finding["workaround"]]
    problems += [note for note in report["run"]["notes"] if "is gone or was rebuilt" in note]
    assert not problems, "\n".join([statement.about, *problems])
    report.check_budget()


@pytest.mark.parametrize("form", ["text", "markdown", "sarif", "junit"])
def test_workaround_is_shown_unless_it_is_the_fix(form, tmp_path):
    def shown(name):
        capture = StoredCapture(name).unpack(tmp_path / name)
        text = Hpcdiag(tmp_path)("report", capture, "--format", form).expect(0).stdout
        return text.partition('"results"')[2] if form == "sarif" else text  # not the rules' pages

    leak = shown("request-leak/halo.c@mpich")
    assert re.search(r"[Ww]orkaround:\W+Split a long run", leak)
    mismatch = shown("launcher-mismatch/hello.c@mpich")
    assert "Launch it with" in mismatch and "orkaround:" not in mismatch


def test_every_rule_must_fire_on_one_capture_and_pass_on_another(tmp_path):
    rules = {outcome["rule"] for outcome in replay(CAPTURES[0], tmp_path)["rules"]}
    statements = [capture.statement() for capture in CAPTURES]
    fired = {parse_finding(text).rule for statement in statements for text in statement.findings}
    passed = {rule for statement in statements for rule in statement.passes}
    assert fired == passed == rules, "record the rule's samples: tools/dev replay RULE"


def test_every_statement_has_a_capture():
    stated = {(path.parent, job) for path in STORE.glob(f"*/{STATEMENTS}")
              for job in tomllib.loads(path.read_text())}
    assert stated == {(capture.archive.parent, capture.job) for capture in CAPTURES}


def test_statement_notices_each_difference(tmp_path):
    capture = StoredCapture("request-leak/halo.c@mpich")
    statement, report = capture.statement(), replay(capture, tmp_path)
    (leak,) = statement.findings
    assert statement.problems(report) == []
    for change in ({"findings": []}, {"findings": [leak.replace("error", "warning")]},
                   {"findings": [leak.replace("halo.c:", "halo.c:1")]},
                   {"wrong": ["load-imbalance warning"]}, {"passes": ["request-leak"]},
                   {"passes": ["gpu-shared"]}, {"complete": False}):
        assert replace(statement, **change).problems(report), change
