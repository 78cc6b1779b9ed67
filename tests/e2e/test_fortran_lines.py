"""A Fortran call is blamed on its own line, even where the compiler recorded another."""

from pathlib import Path

import pytest

PROGRAM = Path(__file__).parent / "programs" / "generic_calls.F90"


@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
@pytest.mark.parametrize("binding, comm", [("mpi", "integer"), ("mpi_f08", "type(MPI_Comm)")])
def test_generic_calls(hpcdiag, openmpi, binding, comm, optimization):
    program = openmpi.compile(PROGRAM, optimization, f"-DBINDING={binding}", f"-DCOMM={comm}")
    report = hpcdiag.run(openmpi.launch(1, program)).report
    lines = PROGRAM.read_text().splitlines()
    marked = [number for number, text in enumerate(lines, 1) if text.endswith("! leaks")]
    assert sorted(found["site"]["line"] for found in report.findings("handle-leak")) == marked
