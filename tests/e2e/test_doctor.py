"""hpcdiag doctor: what it says of this machine, and of machines that lack something."""
import shutil

import pytest

from support.mpi import installed_mpis
from support.paths import HPCDIAG, SAMPLES
from support.process import run


def rows(result, subject):
    return [line for line in result.stdout.splitlines() if line[9:18].strip() == subject]


def test_it_names_each_mpi_and_the_cores(hpcdiag):
    result = hpcdiag("doctor", env={"HWLOC_SYNTHETIC": "package:2 core:4 pu:2"}).expect(0)
    assert "2 packages, 8 cores, 16 hardware threads (simulated" in rows(result, "cores")[0]
    for mpi in installed_mpis():
        product = {"openmpi": "is Open MPI", "mpich": "is MPICH's Hydra"}[mpi.name]
        assert [row for row in rows(result, "MPI") if row.startswith("ok") and product in row]
    assert all(len(rows(result, each)) == 1 for each in ("probe", "counters", "CUDA", "output"))


def test_a_missing_or_unknown_launcher_is_no_failure(hpcdiag, tmp_path):
    assert "no mpirun" in hpcdiag("doctor", env={"PATH": str(tmp_path)}).expect(0).stdout
    (tmp_path / "mpirun").write_text("#!/bin/sh\necho Other MPI 1.0\n")
    (tmp_path / "mpirun").chmod(0o755)
    assert "hpcdiag exec" in hpcdiag("doctor", env={"PATH": str(tmp_path)}).expect(0).stdout


@pytest.mark.parametrize("flag, status, words", [
    ("-g", 0, "has debug information"), ("-s", 0, "compile it with -g"),
    ("-static", 1, "statically linked")])
def test_it_says_what_a_program_will_show(hpcdiag, tmp_path, flag, status, words):
    run(["cc", flag, "-x", "c", "-", "-o", tmp_path / "app"], stdin="int main(){}").expect(0)
    assert words in hpcdiag("doctor", "--program", "./app").expect(status).stdout


def test_a_missing_program_is_bad_usage(hpcdiag):
    assert "no program 'absent'" in hpcdiag("doctor", "--program", "absent").expect(2).stderr


def test_it_judges_the_folder_that_would_hold_the_output(hpcdiag, tmp_path):
    assert f"{tmp_path} has" in rows(hpcdiag("doctor", "-o", "not/yet").expect(0), "output")[0]
    blocked = hpcdiag("doctor", "-o", SAMPLES / "README.md" / "capture").expect(1)
    assert "Not a directory" in rows(blocked, "output")[0]


def test_a_command_without_its_libraries_is_broken(tmp_path):
    result = run([shutil.copy(HPCDIAG, tmp_path), "doctor"]).expect(1)
    assert rows(result, "probe")[0].startswith("BROKEN") and "keep bin/ and lib/" in result.stdout
