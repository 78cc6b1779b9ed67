"""Compiles test programs, keeping the results in the build folder."""

import fcntl
import hashlib
import re
import shutil
from pathlib import Path
from typing import Optional

from .paths import BUILD, Unavailable
from .process import Command, run

LANGUAGES = {".c": "c", ".cpp": "c++", ".f": "fortran", ".f90": "fortran", ".F90": "fortran"}
PLAIN_COMPILERS = {"c": "gcc", "c++": "g++", "fortran": "gfortran"}
CACHE = BUILD / "test-programs"
_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)


def _fingerprint(source: Path, command: list[str]) -> str:
    digest = hashlib.sha256(repr(command).encode())
    digest.update(str(Path(command[0]).resolve().stat().st_mtime_ns).encode())
    # Whatever the program may include or link: nearby headers, and files that it or a flag names.
    inputs = [path for kind in ("*.h", "*.hpp", "*.inc") for path in source.parent.glob(kind)]
    inputs += [source.parent / name for name in _INCLUDE.findall(source.read_text(errors="ignore"))]
    inputs += [Path(word) for word in command[1:] if word.startswith("/")]
    for path in sorted(filter(Path.is_file, inputs)):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def compile_program(source: Path, *flags: str, compiler: Optional[str] = None,
                    name: Optional[str] = None) -> Path:
    """Builds `source` with `-g -O1`, then `flags`, which may override those or name libraries."""
    compiler = compiler or PLAIN_COMPILERS[LANGUAGES[source.suffix]]
    found = shutil.which(compiler)
    if not found:
        raise Unavailable(f"{compiler} is not installed")
    source = source.resolve()
    command = [found, "-g", "-O1", str(source), *flags]
    folder = CACHE / _fingerprint(source, command)
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / (name or source.stem)
    with open(folder / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            building: Command = [*command, "-o", folder / ".partial"]
            run(building, cwd=folder, timeout=300).expect(0)
            (folder / ".partial").rename(program)
    return program
