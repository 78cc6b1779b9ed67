"""Real programs compute the same under hpcdiag, and get a report that is true.

docs/applications.md describes the runs and their findings.
"""

import shlex
from collections import Counter
from pathlib import Path

import pytest

from support import applications
from support.compiler import compile_program
from support.paths import HPCDIAG, ROOT, Unavailable
from support.process import run

COUNTER = Path(applications.__file__).with_name("call_counter.c")
SHARED_CASES = ROOT.parent / "shared" / "cases" / "applications"
# By the call that frees a kind of handle, the calls with which these programs make one.
MAKERS = {
    "Comm_free": ["Comm_dup", "Comm_split", "Comm_split_type", "Comm_create", "Cart_create"],
    "Group_free": ["Comm_group", "Group_incl"],
    "Type_free": ["Type_contiguous", "Type_vector", "Type_indexed", "Type_create_struct",
                  "Type_dup"],
    "Op_free": ["Op_create"],
    "Request_free": ["Send_init", "Recv_init"],
}


def record(hpcdiag, mpi, application):
    """Compares the results with a bare run's, also under --verify. Returns them, and the report."""
    command = mpi.launch(2, *application.command)
    bare = run(command, cwd=hpcdiag.folder, env=applications.ONE_THREAD, timeout=600).expect(0)
    expected = application.results(bare.stdout)
    recording = hpcdiag.run(command, env=applications.ONE_THREAD, timeout=600)
    assert application.results(recording.result.stdout) == expected
    assert recording.report["run"]["complete"]
    assert recording.report["run"]["ranks"] == 2
    recording.report.check_budget()
    assert compute_warnings(recording.report) == []
    recording.check().expect(1 if recording.report.findings(severity="error") else 0)
    verified = hpcdiag.run(command, "--verify", env=applications.ONE_THREAD, timeout=600)
    assert application.results(verified.result.stdout) == expected
    assert alarms(verified.report) == known_overlaps(verified.report)
    verified.check().expect(0)
    return expected, recording.report


def count_calls(hpcdiag, mpi, application):
    """Counts one run's calls with hpcdiag and a plain counter, which must agree on leaks too."""
    counts_file = hpcdiag.folder / "counts"
    counter = compile_program(COUNTER, "-O2", "-shared", "-fPIC")
    env = {**applications.ONE_THREAD, "LD_PRELOAD": str(counter), "CALL_COUNTS": str(counts_file)}
    report = hpcdiag.run(mpi.launch(2, *application.command), env=env, timeout=600).report
    counts = Counter()
    for line in counts_file.read_text().splitlines():
        name, count = line.split()
        counts[name] += int(count)
    assert sum(counts.values()) > 1000
    assert {name: report.calls().get(name, 0) for name in counts} == dict(counts)
    unfreed = {free: sum(counts["MPI_" + maker] for maker in makers) - counts["MPI_" + free]
               for free, makers in MAKERS.items()}
    if counts["MPI_Type_get_contents"]:  # makes any number of datatypes in a call
        del unfreed["Type_free"]
    assert sum(leak["count"] for leak in report.findings("handle-leak")) == sum(unfreed.values())
    return counts


def alarms(report):
    """The warnings and errors that do not depend on how busy the machine is.

    test_replay.py pins the others, on stored captures of the same programs.
    """
    steady = {outcome["rule"] for outcome in report["rules"]
              if outcome["family"] in ("leaks", "correctness")}
    warnings = [found for found in report.findings(severity="warning") if found["rule"] in steady]
    return report.findings(severity="error") + warnings


def known_overlaps(report):
    """ScaLAPACK and CP2K use buffers that a receive is pending on: see docs/applications.md."""
    program = " ".join(report["run"]["command"])
    return [each for each in report.findings("buffer-in-use", "warning")
            if each["evidence"]["cause"] == "overlap" and ("xdlu" in program or "cp2k" in program)]


def compute_warnings(report):
    """Of the rules that judge shares of the CPU time, which a busy machine does not change.

    OpenBLAS does run generic kernels on a CPU that is newer than itself.
    """
    rules = ("slow-library", "interpreter-bound", "allocation-churn", "lock-contention")
    return [finding for finding in report.findings(severity="warning")
            if finding["rule"] in rules and finding["evidence"]["cause"] != "generic-kernel"]


def test_lammps(hpcdiag, openmpi):
    lammps = applications.lammps(hpcdiag.folder)
    thermo, report = record(hpcdiag, openmpi, lammps)
    assert [line.split()[0] for line in thermo] == ["0", "50", "100", "150", "200", "250"]
    assert alarms(report) == []
    assert [each for rule in ("load-imbalance", "late-sender", "late-receiver", "serial-phase")
            for each in report.findings(rule)] == []
    counts = count_calls(hpcdiag, openmpi, lammps)
    assert report.calls()["MPI_Irecv"] == counts["MPI_Irecv"] == counts["MPI_Wait"]


@pytest.mark.applications
def test_gromacs(hpcdiag, openmpi):
    gromacs = applications.gromacs(hpcdiag.folder)
    coordinates, report = record(hpcdiag, openmpi, gromacs)
    assert len(coordinates) > 2000
    assert alarms(report) == []
    assert {(note["evidence"]["kind"], note["count"]) for note in report.findings("handle-leak")
            } == {("communicator", 2), ("datatype", 2)}
    count_calls(hpcdiag, openmpi, gromacs)


@pytest.mark.applications
def test_quantum_espresso_is_told_of_the_reference_blas(hpcdiag, openmpi):
    espresso = applications.quantum_espresso(hpcdiag.folder, bands=32)
    energy, _ = record(hpcdiag, openmpi, espresso)
    env = {**applications.ONE_THREAD, **applications.reference_blas()}
    slow = hpcdiag.run(openmpi.launch(2, *espresso.command), env=env, timeout=600).report
    (finding,) = compute_warnings(slow)
    assert (finding["evidence"]["cause"], finding["evidence"]["routine"]) == (
        "reference-blas", "zgemm")
    fast = hpcdiag.run(shlex.split(finding["remedy"]), env=env, timeout=600)
    assert espresso.results(fast.result.stdout) == energy != []
    assert compute_warnings(fast.report) == []


@pytest.mark.applications
def test_hpcc(hpcdiag, openmpi):
    hpcc = applications.hpcc(hpcdiag.folder)
    verdicts, report = record(hpcdiag, openmpi, hpcc)
    assert "Success=1" in verdicts
    assert alarms(report) == []
    count_calls(hpcdiag, openmpi, hpcc)


@pytest.mark.applications
def test_petsc(hpcdiag, openmpi):
    petsc = applications.petsc(openmpi)
    residuals, report = record(hpcdiag, openmpi, petsc)
    assert residuals[-1].startswith("Number of SNES iterations")
    assert alarms(report) == []
    count_calls(hpcdiag, openmpi, petsc)


@pytest.mark.applications
def test_scalapack(hpcdiag, mpi):
    tester = applications.scalapack(hpcdiag.folder, mpi)
    cases, report = record(hpcdiag, mpi, tester)
    assert sum(case.endswith("PASSED") for case in cases) == 120
    assert alarms(report) == []
    count_calls(hpcdiag, mpi, tester)


@pytest.mark.applications
@pytest.mark.parametrize("name", ["cp2k", "gromacs", "h5py", "lammps", "nwchem", "openfoam",
                                  "petsc4py", "qe"])
def test_a_healthy_application_passes_under_verify(hpcdiag, name):
    if not SHARED_CASES.is_dir():
        raise Unavailable("shared/cases/applications is absent")
    petsc4py = next(Path("/usr/lib/petscdir").glob("petsc3*/*-real/lib/python3/dist-packages"), "")
    env = {"WRAP": f"{HPCDIAG} run -o capture --verify --", "LIMIT": "600", "OMPI_MCA_osc": "pt2pt",
           "PYTHONPATH": str(petsc4py)}
    result = run(["bash", SHARED_CASES / f"{name}.sh"], env=env, cwd=hpcdiag.folder, timeout=700)
    assert "exit 0\n" in result.stdout, result
    report = hpcdiag.report(hpcdiag.folder / "capture")
    misuse = [each for each in alarms(report) if each["rule"] != "memory-growth"]
    assert misuse == known_overlaps(report)
    hpcdiag("check", "capture").expect(0)
