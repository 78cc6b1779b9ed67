"""Writes cases as one program's source."""

import re
from typing import NamedTuple

from .languages import LANGUAGES, PHASES
from .model import (ARRAYS, Body, Call, Case, Copy, Either, From, OnRank, OnSecondThread, Pick,
                    Release, Repeat, Statement, Store, Subroutine, Value, Variants)


class Line(NamedTuple):
    text: str
    blamed: bool = False


class Source:
    """The faulty programs or their twins. A case's number is its place in `cases`."""

    def __init__(self, cases: list[Case], binding: str, faulty: bool) -> None:
        self._language = LANGUAGES[binding]
        self._faulty = faulty
        self._lines = [Line(text) for text in self._language.head()]
        self._subroutines = 0
        self.lines_of: list[range] = []
        functions: dict[str, list[int]] = {phase: [] for phase in PHASES}
        for number, case in enumerate(cases):
            first = len(self._lines) + 1
            for phase in PHASES:
                if body := getattr(case, phase):
                    self._add_function(f"{phase}_{number}", body)
                    functions[phase].append(number)
            self.lines_of.append(range(first, len(self._lines) + 1))
        needs_threads = not faulty and any(case.has_threads() for case in cases)
        level = "MPI_THREAD_MULTIPLE" if needs_threads else "MPI_THREAD_FUNNELED"
        self._lines += map(Line, self._language.main(functions, level))

    def text(self) -> str:
        return "".join(line.text + "\n" for line in self._lines)

    def blamed_lines(self, number: int) -> set[int]:
        return {line for line in self.lines_of[number] if self._lines[line - 1].blamed}

    def _add_function(self, name: str, body: Body) -> None:
        lines = self._block(("", ""), body)
        words = set(re.findall(r"\w+", " ".join(line.text for line in lines)))
        first, last = self._language.function(name, [each for each in ARRAYS if each in words])
        self._lines += [*map(Line, first), *lines, *map(Line, last)]

    def _value(self, value: Value) -> str:
        if isinstance(value, Either):
            return self._value(value.faulty if self._faulty else value.fixed)
        if isinstance(value, Pick):
            return self._language.pick.format(
                variable=value.variable, equals=value.equals, then=self._value(value.then),
                otherwise=self._value(value.otherwise))
        if isinstance(value, From):
            return self._language.part.format(**value._asdict())
        return self._language.word(str(value))

    def _block(self, frame: tuple[str, str], body: Body, **fields: int) -> list[Line]:
        inner = [Line("  " + line.text, line.blamed)
                 for statement in body for line in self._statement(statement)]
        first, last = frame[0].format(**fields).splitlines(), frame[1].splitlines()
        return [*map(Line, first), *inner, *map(Line, last)] if inner else []

    def _statement(self, statement: Statement) -> list[Line]:
        language = self._language
        match statement:
            case Call(name, arguments, blamed):
                values = {role: self._value(value) for role, value in arguments.items()}
                return [Line(language.call(name, values), blamed)]
            case OnRank(rank, body):
                return self._block(language.on_rank, body, rank=rank)
            case Repeat(times, body):
                return self._block(language.repeat, body, times=times)
            case OnSecondThread(body):
                return self._block(language.on_second_thread, body)
            case Subroutine(body):
                self._subroutines += 1
                name = f"inner_{self._subroutines}"
                self._add_function(name, body)
                return [Line(language.invoke.format(name=name))]
            case Variants(faulty, fixed):
                return [line for each in (faulty if self._faulty else fixed)
                        for line in self._statement(each)]
            case Copy(to, source):
                return [Line(language.copy.format(to=to, source=self._value(source)))]
            case Store(array, blamed):
                return [Line(language.store.format(array=array), blamed)]
            case Release(array, blamed):
                return [Line(language.release.format(array=array), blamed)]
