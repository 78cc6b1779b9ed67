"""A program in no particular language. Its Either nodes make it a faulty one or its twin."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Iterator, NamedTuple, Union

C = frozenset({"c"})
COMPILED = C | {"mpif.h", "mpi", "mpi_f08"}
BINDINGS = COMPILED | {"mpi4py"}


class Either(NamedTuple):
    faulty: Value
    fixed: Value


class Pick(NamedTuple):
    """`then` where `variable` equals `equals`."""

    variable: str
    equals: int
    then: Value
    otherwise: Value


class From(NamedTuple):
    """An array, from one element on."""

    array: str
    first: int


# Text is a variable or a constant of MPI's C binding.
Value = Union[int, str, Either, Pick, From]


@dataclass
class Call:
    name: str
    arguments: dict[str, Value]
    blamed: bool = False


@dataclass
class OnRank:
    rank: int
    body: Body


@dataclass
class Repeat:
    """Its counter is `step`."""

    times: int
    body: Body


@dataclass
class Subroutine:
    """Runs with local arrays of its own."""

    body: Body


@dataclass
class OnSecondThread:
    body: Body


@dataclass
class Variants:
    faulty: Body
    fixed: Body


@dataclass
class Copy:
    to: str
    source: Value


@dataclass
class Store:
    array: str
    blamed: bool = False


@dataclass
class Release:
    """Frees an array on the heap."""

    array: str
    blamed: bool = False


Statement = Union[Call, OnRank, Repeat, Subroutine, OnSecondThread, Variants, Copy, Store, Release]
Body = list[Statement]


class Array(NamedTuple):
    element: str  # int, float or double
    length: int
    storage: str  # stack, static or heap


ARRAYS = {f"{storage}_{element}{suffix}": Array(element, length, storage)
          for storage in ("stack", "static", "heap") for element in ("int", "float", "double")
          for suffix, length in (("", 64), ("_out", 64), ("_short", 2))}
# Each handle's type. All are global.
HANDLES = {name + copy: kind for copy in ("", "2") for name, kind in {
    "request": "Request", "comm": "Comm", "dtype": "Datatype", "op": "Op", "group": "Group",
    "win": "Win", "fh": "File", "message": "Message"}.items()}
COUNT = 4
Constants = dict[str, list[Value]]
INTEGER_ARRAYS: Constants = {
    "counts": [COUNT, COUNT], "displs": [0, COUNT], "fewer": [COUNT // 2] * 2, "negative": [-1, -1],
    "ones": [1, 1], "two": [2], "many": [64], "first": [0], "second": [1]}
ADDRESS_ARRAYS: Constants = {"offsets": [0, 4]}
TYPE_ARRAYS: Constants = {"int_float": ["MPI_INT", "MPI_FLOAT"],
                          "float_int": ["MPI_FLOAT", "MPI_INT"]}


@dataclass
class Case:
    rule: str
    name: str
    body: Body
    bindings: frozenset[str] = BINDINGS
    verify: bool = False  # only --verify is meant to find it
    ranks: int = 2
    before_init: Body = field(default_factory=list)
    after_finalize: Body = field(default_factory=list)

    def statements(self) -> Iterator[Statement]:
        """Of the faulty program and of its twin."""
        waiting = [*self.before_init, *self.body, *self.after_finalize]
        for statement in waiting:
            yield statement
            if isinstance(statement, Variants):
                waiting += [*statement.faulty, *statement.fixed]
            elif isinstance(statement, (OnRank, Repeat, Subroutine, OnSecondThread)):
                waiting += statement.body

    def has_threads(self) -> bool:
        return any(isinstance(each, OnSecondThread) for each in self.statements())
