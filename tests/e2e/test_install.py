"""An installed hpcdiag: moved, packaged, and used from CMake, a module, man, bash and CI."""
import json
import os
import shutil
import sys
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from support.paths import BUILD, HPCDIAG, ROOT, SAMPLES, Unavailable
from support.process import run

LEAK = SAMPLES / "request-leak" / "halo.c"
FIXED = SAMPLES / "request-leak" / "halo_fixed.c"


def tool(name):
    if not (found := shutil.which(name)):
        raise Unavailable(f"{name} is not installed")
    return found


def script(path):
    if not Path(path).exists():
        raise Unavailable(f"{path} is not installed")
    return path


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run(["cmake", "--install", BUILD, "--prefix", folder / "first"]).expect(0)
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(autouse=True)
def _private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def assert_finds_the_leak(prefix, mpi, folder):
    job = mpi.launch(2, mpi.compile(LEAK))
    result = run([prefix / "bin" / "hpcdiag", "run", "--check", "--", *job], cwd=folder).expect(1)
    assert "error[request-leak]: 100 MPI_Isend" in result.stderr and "halo.c:10" in result.stderr


def test_a_moved_installation_works_and_names_no_build_folder(prefix, any_mpi, tmp_path):
    assert_finds_the_leak(prefix, any_mpi, tmp_path)
    for file in prefix.rglob("*"):
        assert not file.is_symlink()
        assert file.is_dir() or os.fsencode(BUILD) not in file.read_bytes(), file


def test_packages_hold_a_working_installation(any_mpi, tmp_path):
    run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path, "-D",
         "CPACK_DEBIAN_COMPRESSION_TYPE=zstd"], timeout=300).expect(0)
    (deb,), (tarball,) = tmp_path.glob("*.deb"), tmp_path.glob("*.tar.gz")
    depends = run([tool("dpkg-deb"), "--field", deb, "Depends"]).expect(0).stdout
    assert "libdw1" in depends and "mpi" not in depends and "cuda" not in depends
    run(["dpkg-deb", "--extract", deb, tmp_path / "root"]).expect(0)
    assert_finds_the_leak(tmp_path / "root" / "usr", any_mpi, tmp_path)
    with tarfile.open(tarball) as archive:
        packed = {name.partition("/")[2] for name in archive.getnames()} - {""}
    usr = tmp_path / "root" / "usr"
    assert packed == {str(path.relative_to(usr)) for path in usr.rglob("*")}


def test_a_cmake_project_fails_and_then_passes_its_gate(prefix, any_mpi, hpcdiag, tmp_path):
    shutil.copy(LEAK, tmp_path / "app.c")
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.19)
project(app C)
find_package(hpcdiag 0.1 REQUIRED)
enable_testing()
add_executable(app app.c)
hpcdiag_add_test(NAME "halo/2 ranks" COMMAND {any_mpi.mpirun} -n 2 app "a;b c"
                 VERIFY FAIL_ON leaks)
""")
    build = tmp_path / "build"
    run(["cmake", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}",
         f"-DCMAKE_C_COMPILER={any_mpi.compiler()}", "-DCMAKE_BUILD_TYPE=Debug"]).expect(0)

    def ctest():
        run(["cmake", "--build", build, "--clean-first"]).expect(0)
        return run(["ctest", "--test-dir", build, "--output-on-failure"])

    failed = ctest()
    assert failed.returncode != 0 and "app.c:10" in failed.stdout
    shutil.copy(FIXED, tmp_path / "app.c")
    ctest().expect(0)
    (capture,) = (build / "hpcdiag-captures").iterdir()
    assert json.loads((capture / "job.json").read_text())["command"][-1] == "a;b c"
    assert hpcdiag.report(capture).status("buffer-in-use") == "passed"


def test_committed_man_pages_are_current(tmp_path):
    def pages(folder):
        return {page.name: page.read_text() for page in folder.glob("man?/*")}

    updated = shutil.copytree(ROOT / "man", tmp_path / "man")
    (updated / "man7" / "hpcdiag-removed-rule.7").write_text("")
    run([sys.executable, ROOT / "tools/generators/man_pages.py", HPCDIAG, updated]).expect(0)
    assert pages(ROOT / "man") == pages(updated), "run `tools/dev man`, and commit man/"


def test_every_command_and_rule_has_a_clean_man_page(prefix, hpcdiag):
    man = prefix / "share" / "man"
    commands = hpcdiag("--help").stdout.partition("Subcommands:\n")[2].partition("\n\n")[0]
    for section, table in ((1, commands), (7, hpcdiag("rules").stdout.partition("\n")[2])):
        names = {"hpcdiag-" + line.split()[0] for line in table.splitlines() if line[:3].strip()}
        assert {page.stem for page in man.glob(f"man{section}/hpcdiag-*")} == names != set()
    lint = run([tool("mandoc"), "-Tlint", *man.glob("man?/*")])
    assert (lint.stdout, lint.returncode) == ("", 0)
    page = run(["mandoc", "-Thtml", man / "man7" / "hpcdiag-request-leak.7"]).stdout
    assert "call MPI_Wait(req, MPI_STATUS_IGNORE, ierr)" in page


@pytest.mark.parametrize("words, offered", [
    ("che", "check"), ("report dir --form", "--format"), ("report --format j", "json junit"),
    ("report --format = sa", "sarif"), ("explain request-", "request-leak request-pileup"),
    ("check --fail-on error,lea", "error,leaks"), ("check -- ec", "echo"),
    ("scaling --we", "--weak")])
def test_bash_completion(prefix, words, offered):
    result = run(["bash", "-c", 'source "$0"; source "$1"; shift; COMP_WORDS=(hpcdiag "$@"); '
                  'COMP_CWORD=$#; COMP_LINE="hpcdiag $*"; COMP_POINT=${#COMP_LINE}; _hpcdiag; '
                  'printf "%s\\n" "${COMPREPLY[@]}" | sort -u',
                  script("/usr/share/bash-completion/bash_completion"),
                  prefix / "share/bash-completion/completions/hpcdiag", *words.split()])
    assert result.stdout.split() == offered.split()


def test_the_module_finds_a_moved_installation(prefix):
    result = run(["bash", "-c", '. "$0"; module use "$1"; module load hpcdiag; type -p hpcdiag',
                  script("/usr/share/modules/init/bash"), prefix / "share" / "modulefiles"])
    assert result.expect(0).stdout.strip() == str(prefix / "bin" / "hpcdiag")


def run_recipe(prefix, mpi, folder, lines):
    """Runs a recipe's commands on the leak, as its CI service would, and gives their statuses."""
    shutil.copy(LEAK, folder / "app.c")
    (folder / "mpicc").symlink_to(shutil.which(mpi.compiler()))
    (folder / "mpirun").symlink_to(shutil.which(mpi.mpirun))
    env = {"PATH": f"{prefix}/bin:{folder}:{os.environ['PATH']}", "GITHUB_STEP_SUMMARY": "summary"}
    return [run(["sh", "-ec", line], cwd=folder, env=env).returncode for line in lines]


def test_the_github_recipe(prefix, openmpi, tmp_path):
    recipe = yaml.safe_load((ROOT / "packaging/ci/github-actions.yml").read_text())
    steps = recipe["jobs"]["diagnose"]["steps"][1:]
    lines = [step["run"] for step in steps if "run" in step]
    assert run_recipe(prefix, openmpi, tmp_path, lines) == [0, 1, 0]
    assert "request-leak" in (tmp_path / "summary").read_text()
    assert '"uri": "app.c"' in (tmp_path / steps[-2]["with"]["sarif_file"]).read_text()
    assert (tmp_path / steps[-1]["with"]["path"]).exists()


def test_the_gitlab_recipe(prefix, openmpi, tmp_path):
    job = yaml.safe_load((ROOT / "packaging/ci/gitlab-ci.yml").read_text())["hpcdiag"]
    assert run_recipe(prefix, openmpi, tmp_path, job["script"] + job["after_script"]) == [0, 1, 0]
    junit = ElementTree.parse(tmp_path / job["artifacts"]["reports"]["junit"])
    assert junit.find(".//testcase[@name='request-leak']/failure") is not None
