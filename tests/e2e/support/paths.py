"""Where the sources and the build are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("HPCDIAG_BUILD") or ROOT / "build").resolve()
HPCDIAG = BUILD / "bin" / "hpcdiag"
PROBE = BUILD / "lib" / "hpcdiag" / "libhpcdiag.so"
SAMPLES = ROOT / "samples"
# Debian's interpreter, which owns Debian's mpi4py whatever python3 comes first on PATH.
SYSTEM_PYTHON = "/usr/bin/python3"


class Unavailable(Exception):
    """Something optional is not installed. A test that meets this is skipped, visibly."""
