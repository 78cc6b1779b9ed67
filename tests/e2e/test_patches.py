"""Each printed edit, applied as it stands, builds and cures its finding."""

import json
import shutil

import pytest

from support.paths import SAMPLES
from support.samples import Sample

# Whether the edit is certain.
PATCHED = {
    "request-leak/halo.c": True, "request-leak/halo.cpp": True, "request-leak/halo.f90": True,
    "request-leak/halo.py": True, "request-leak/halo_f08.f90": True,
    "request-leak/halo_mpif.f90": True, "handle-leak/communicator.c": True,
    "handle-leak/datatype.f90": True, "handle-leak/made_once.c": True,
    "missing-finalize/early_return.c": True, "deadlock/send_send.c": True,
    "deadlock/receive_receive.c": True, "deadlock/unsafe_ring.f90": True,
    "redundant-barrier/residual.c": False,
}


def copy_of(name, folder):
    source = folder / name
    source.parent.mkdir(parents=True)
    shutil.copy(SAMPLES / name, source)
    return Sample(source)


def patched(text, patch):
    lines = text.splitlines()
    for change in reversed(patch["changes"]):
        first, removed = change["line"] - 1, change["removed"]
        assert lines[first:first + len(removed)] == removed
        lines[first:first + len(removed)] = change["inserted"]
    return "".join(line + "\n" for line in lines)


def fixed_by_sarif(text, fix):
    lines = text.splitlines(keepends=True)
    (change,) = fix["artifactChanges"]
    for replacement in reversed(change["replacements"]):
        region = replacement["deletedRegion"]
        assert (region["startColumn"], region["endColumn"]) == (1, 1)
        lines[region["startLine"] - 1:region["endLine"] - 1] = [
            replacement["insertedContent"]["text"]]
    return "".join(lines)


@pytest.mark.parametrize("name", PATCHED)
def test_the_edit_cures_the_sample(hpcdiag, request, name):
    sample = copy_of(name, hpcdiag.folder)
    mpi = request.getfixturevalue(sample.mpi_names()[0])
    recording = sample.record(hpcdiag, mpi)
    patch = recording.report.finding(sample.rule)["patch"]
    assert patch["certain"] == PATCHED[name]
    for line in (line for change in patch["changes"] for line in change["inserted"]):
        assert f"+ {line}\n" in recording.result.stderr

    before = sample.source.read_text()
    sarif = json.loads(hpcdiag("report", recording.capture, "--format", "sarif").expect(0).stdout)
    fixes = [fix for result in sarif["runs"][0]["results"] if result["ruleId"] == sample.rule
             for fix in result.get("fixes", [])]
    after = patched(before, patch)
    assert [fixed_by_sarif(before, fix) for fix in fixes] == ([after] if PATCHED[name] else [])

    sample.source.write_text(after)
    cured = hpcdiag.run(sample.command(mpi), "--verify").report
    assert cured.status(sample.rule) == "passed"
    assert cured.findings(severity="error") == []


def test_no_edit_is_shown_without_the_source_that_ran(hpcdiag, any_mpi):
    sample = copy_of("request-leak/halo.c", hpcdiag.folder)
    recording = sample.record(hpcdiag, any_mpi)
    assert "MPI_Wait(&sent" in hpcdiag("report", recording.capture, "--format", "markdown").stdout
    assert "&sent" not in hpcdiag("report", recording.capture, "--no-source").expect(0).stdout
    sample.source.write_text("// One more line.\n" + sample.source.read_text())
    assert hpcdiag.report(recording.capture).finding("request-leak")["patch"] is None
