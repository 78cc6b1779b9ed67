"""The programs under samples/, and the directives in their comments (see samples/README.md)."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from .compiler import LANGUAGES, compile_program
from .expectations import Expectation
from .hpcdiag import Hpcdiag, Recording
from .mpi import FOR_FAILING_JOBS, NAMES, Mpi
from .paths import ROOT, SAMPLES, SYSTEM_PYTHON, Unavailable
from .process import Word, run

_SUFFIXES = (*LANGUAGES, ".py", ".cu")
_SETTINGS = ("mpi", "ranks", "launcher", "launcher-args", "args", "env", "flags", "hpcdiag",
             "status", "exclusive", "predict", "families", "allow", "expect-run", "wrapper",
             "predict-args")
_KEY = r"(?P<key>[a-z-]+)(?:\[(?P<mpi>\w+)\])?: (?P<text>.+)"
_HEADER_LINE = re.compile(r"(?://|!|#)(?: |$)")
_SETTING = re.compile(r"(?://|!|#) " + _KEY)
_EXPECTATION = re.compile(r"(?://|!|#) (?=expect(?:-next)?[:\[])" + _KEY)


@dataclass(frozen=True)
class Directive:
    key: str
    mpi: Optional[str]  # the only MPI for which it holds
    text: str
    line: int


def _read_directives(source: Path) -> list[Directive]:
    directives = []
    in_header = True
    for number, line in enumerate(source.read_text().splitlines(), 1):
        in_header = in_header and bool(_HEADER_LINE.match(line))
        match = _SETTING.match(line) if in_header else _EXPECTATION.search(line)
        if not match:
            continue
        if in_header and match["key"] not in _SETTINGS:
            raise ValueError(f"{source}:{number}: '{match['key']}' is not one of {_SETTINGS}")
        if match["mpi"] not in (None, *NAMES):
            raise ValueError(f"{source}:{number}: '{match['mpi']}' is not one of {NAMES}")
        directives.append(Directive(match["key"], match["mpi"], match["text"], number))
    return directives


class Sample:
    """One program. Methods take the MPI to use, or None for a sample without MPI."""

    def __init__(self, source: Path) -> None:
        self.source = source
        self.rule = source.parent.name
        self.name = f"{self.rule}/{source.name}"
        self.is_fixed = source.stem.endswith("_fixed")
        self.needs_gpu = source.suffix == ".cu"
        self._directives = _read_directives(source)

    @property
    def twin_source(self) -> Path:
        stem = self.source.stem
        return self.source.with_stem(stem.removesuffix("_fixed") if self.is_fixed
                                     else stem + "_fixed")

    def _select(self, key: str, mpi: Optional[Mpi]) -> list[Directive]:
        return [directive for directive in self._directives
                if directive.key == key and directive.mpi in (None, mpi and mpi.name)]

    def words(self, key: str, mpi: Optional[Mpi] = None) -> list[str]:
        return [word.replace("{root}", str(ROOT))
                for directive in self._select(key, mpi) for word in shlex.split(directive.text)]

    def mpi_names(self) -> list[Optional[str]]:
        return [None if name == "none" else name for name in self.words("mpi") or NAMES]

    def expectations(self, mpi: Optional[Mpi]) -> list[Expectation]:
        return [Expectation.parse(directive.text, self.source,
                                  None if offset is None else directive.line + offset)
                for key, offset in (("expect", 0), ("expect-next", 1), ("expect-run", None))
                for directive in self._select(key, mpi)]

    def environment(self, mpi: Optional[Mpi]) -> dict[str, Optional[str]]:
        settings = (word.partition("=") for word in self.words("env", mpi))
        own = {name: value if equals else None for name, equals, value in settings}
        may_abort = self.words("status", mpi) not in ([], ["0"], ["124"])
        return {**FOR_FAILING_JOBS, **own} if may_abort else own

    def command(self, mpi: Optional[Mpi]) -> list[Word]:
        """Builds the program, and gives the command that runs it."""
        program: list[Word]
        if self.source.suffix == ".py":
            program = [mpi.python() if mpi else SYSTEM_PYTHON, self.source]
        elif mpi:
            program = [mpi.compile(self.source, *self.words("flags", mpi))]
        else:
            program = [compile_program(self.source, *self.words("flags"))]
        program += self.words("args", mpi)
        wrapper = self.words("wrapper", mpi)
        if wrapper and (trial := run([*wrapper, "true"])).returncode != 0:
            raise Unavailable(trial.stderr.strip())
        if not mpi:
            return [*wrapper, *program]
        launcher = mpi.other() if self.words("launcher", mpi) == ["other"] else mpi
        ranks = int((self.words("ranks", mpi) or ["2"])[-1])
        return [*wrapper, *launcher.launch(ranks, *self.words("launcher-args", mpi), *program)]

    def record(self, hpcdiag: Hpcdiag, mpi: Optional[Mpi], *more_args: str) -> Recording:
        recording = hpcdiag.run([*self.command(mpi), *more_args], *self.words("hpcdiag", mpi),
                                env=self.environment(mpi), status=None)
        status = (self.words("status", mpi) or ["0"])[-1]
        if status == "nonzero":
            assert recording.result.returncode != 0, recording.result
        elif status != "any":
            recording.result.expect(int(status))
        return recording


def all_samples() -> list[Sample]:
    return [Sample(path) for path in sorted(SAMPLES.glob("*/*")) if path.suffix in _SUFFIXES]
