"""Crosses the cases with the bindings, runs them, and judges the reports."""

import itertools
import random
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

from ..hpcdiag import Hpcdiag, Json, Report
from ..mpi import FOR_FAILING_JOBS, Mpi
from ..process import Word
from . import arguments, matching, memory
from .calls import PROTOTYPES
from .languages import LANGUAGES
from .model import Call, Case
from .source import Source

CASES = [*arguments.cases(), *matching.cases(), *memory.cases()]
RULES = sorted({case.rule for case in CASES})
CASES_IN_A_PROGRAM = 100
HANG_TIMEOUT_S = "1"
# Debian leaves Open MPI no way to make a window on the job's own memory without a single copy.
ENVIRONMENT = {"OMPI_MCA_osc": "pt2pt", **FOR_FAILING_JOBS}


class Trial(NamedTuple):
    case: Case
    binding: str

    def __str__(self) -> str:
        return f"{self.case.rule}: {self.case.name} ({self.binding})"


def applies(case: Case, binding: str, mpi: str) -> bool:
    names = [each.name for each in case.statements() if isinstance(each, Call)]
    # Open MPI 4 has persistent collectives only as an extension.
    if any(name.endswith("_init") and name not in ("Send_init", "Recv_init") for name in names):
        return mpi == "mpich" and binding == "c" and binding in case.bindings
    if binding == "mpi4py" and (mpi != "openmpi" or not all(PROTOTYPES[n].python for n in names)):
        return False
    return binding in case.bindings


def all_trials(mpi: str) -> list[Trial]:
    return [Trial(case, binding) for case in CASES for binding in LANGUAGES
            if applies(case, binding, mpi)]


def sample(trials: list[Trial], each_rule: int, seed: int) -> list[Trial]:
    """As many of each rule, since the cases of invalid-argument outnumber all the others."""
    chance = random.Random(seed)
    by_rule = [[trial for trial in trials if trial.case.rule == rule] for rule in RULES]
    return [trial for own in by_rule for trial in chance.sample(own, min(each_rule, len(own)))]


def programs_of(trials: list[Trial]) -> Iterator[list[Trial]]:
    """The trials that can share a source file, and whose twins can share a run."""
    def kind(trial: Trial) -> tuple[str, int, bool]:
        return trial.binding, trial.case.ranks, trial.case.has_threads()

    for _, group in itertools.groupby(sorted(trials, key=kind), kind):
        while program := list(itertools.islice(group, CASES_IN_A_PROGRAM)):
            yield program


def line_of(finding: Json) -> Optional[int]:
    return (finding["site"] or {}).get("line")


def described(findings: list[Json]) -> str:
    return "; ".join(f"{each['severity']}[{each['rule']}] line {line_of(each)}: {each['summary']}"
                     for each in findings)


def faults_in(report: Report) -> list[Json]:
    families = {rule["rule"]: rule["family"] for rule in report["rules"]}
    return [each for each in report["findings"] if each["severity"] == "error"
            or (each["severity"] == "warning" and families[each["rule"]] == "correctness")]


class Program:
    """Trials of one binding, built as a faulty program and as its twin."""

    def __init__(self, trials: list[Trial], mpi: Mpi, hpcdiag: Hpcdiag, optimization: str) -> None:
        self._trials = trials
        self._mpi = mpi
        self._hpcdiag = hpcdiag
        self._optimization = optimization

    def _build(self, faulty: bool) -> tuple[Source, list[Word]]:
        binding = self._trials[0].binding
        source = Source([trial.case for trial in self._trials], binding, faulty)
        language = LANGUAGES[binding]
        path: Path = self._hpcdiag.folder / f"{'faulty' if faulty else 'fixed'}{language.suffix}"
        path.write_text(source.text())
        program: list[Word] = (
            [self._mpi.python(), "-m", "mpi4py", path] if binding == "mpi4py"
            else [self._mpi.compile(path, *language.flags, self._optimization)])
        return source, self._mpi.launch(self._trials[0].case.ranks, *program)

    def _run(self, command: list[Word], verify: bool) -> Report:
        flags = ["--hang-timeout", HANG_TIMEOUT_S, *(["--verify"] if verify else [])]
        return self._hpcdiag.run(command, *flags, status=None, env=ENVIRONMENT).report

    def misses(self) -> Iterator[Optional[str]]:
        """What each faulty program got, unless its rule blamed one of its lines as the cause."""
        source, command = self._build(faulty=True)
        for number, (case, _) in enumerate(self._trials):
            faults = faults_in(self._run([*command, number], case.verify))
            lines = source.blamed_lines(number)
            found = any(each["rule"] == case.rule and line_of(each) in lines
                        and each["explained_by"] in (None, case.rule) for each in faults)
            yield None if found else f"lines {sorted(lines)} got: {described(faults) or 'nothing'}"

    def false_alarms(self) -> list[Optional[str]]:
        """What each twin got. A finding on no twin's line counts against all."""
        source, command = self._build(faulty=False)
        alarms: list[Optional[str]] = [None] * len(self._trials)
        for verify in (False, True):
            report = self._run([*command, *range(len(self._trials))], verify)
            if report["run"]["exit_status"] != 0:
                return [f"the twins failed: {described(faults_in(report))}"] * len(alarms)
            for finding in faults_in(report):
                own = [at for at, lines in enumerate(source.lines_of) if line_of(finding) in lines]
                for number in own or range(len(alarms)):
                    alarms[number] = described([finding])
        return alarms
