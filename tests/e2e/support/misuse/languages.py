"""How each binding writes a program. The program runs the cases whose numbers it is given."""

from abc import ABC, abstractmethod
from typing import Iterable

from .calls import PROTOTYPES, role_of
from .model import ADDRESS_ARRAYS, ARRAYS, HANDLES, INTEGER_ARRAYS, TYPE_ARRAYS, Array

# A case's three parts. The main program calls each with the case's number.
PHASES = ("before_init", "body", "after_finalize")
RAW_BYTES = 256


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def _arrays(*storages: str) -> list[tuple[str, Array]]:
    return [(name, array) for name, array in ARRAYS.items() if array.storage in storages]


class Language(ABC):
    """Each template is for str.format. A block is its first and last lines."""

    suffix: str
    flags: tuple[str, ...] = ("-fopenmp", "-w")
    pick: str
    part: str
    copy: str
    store: str
    release: str
    invoke: str
    on_rank: tuple[str, str]
    repeat: tuple[str, str]
    on_second_thread: tuple[str, str]

    @abstractmethod
    def word(self, text: str) -> str:
        """A variable or constant."""

    @abstractmethod
    def call(self, name: str, arguments: dict[str, str]) -> str: ...

    @abstractmethod
    def function(self, name: str, arrays: list[str]) -> tuple[list[str], list[str]]:
        """The lines before and after its body."""

    @abstractmethod
    def head(self) -> list[str]: ...

    @abstractmethod
    def main(self, functions: dict[str, list[int]], level: str) -> list[str]:
        """`functions` has the numbers of the cases that have each phase."""


class CLanguage(Language):
    suffix = ".c"
    pick = "({variable} == {equals} ? {then} : {otherwise})"
    part = "{array} + {first}"
    copy = "{to} = {source};"
    store = "{array}[0] += 1;"
    release = "free({array}), {array} = NULL;"
    invoke = "{name}();"
    on_rank = ("if (rank == {rank}) {{", "}")
    repeat = ("for (int step = 0; step < {times}; step++) {{", "}")
    on_second_thread = ('_Pragma("omp parallel num_threads(2)") if (omp_get_thread_num()) {{', "}")

    def word(self, text: str) -> str:
        return {"false": "0", "periods": "ones", "function": "combine"}.get(text, text)

    def call(self, name: str, arguments: dict[str, str]) -> str:
        def passed(parameter: str) -> str:
            value = arguments[role_of(parameter)]
            return "&" + value if parameter[0] == "&" and value != "NULL" else value
        return f"MPI_{name}({_listed(map(passed, PROTOTYPES[name].parameters))});"

    def function(self, name: str, arrays: list[str]) -> tuple[list[str], list[str]]:
        first, last = [f"static __attribute__((noinline)) void {name}(void) {{"], []
        for each in arrays:
            element, length, storage = ARRAYS[each]
            if storage == "stack":
                first.append(f"{element} {each}[{length}] = {{1}};")
            elif storage == "heap":
                first.append(f"{element} *{each} = calloc({length}, sizeof({element}));")
                last.append(f"free({each});")
        return first, [*last, "returns++;", "}"]

    def head(self) -> list[str]:
        return [
            "#include <mpi.h>", "#include <omp.h>", "#include <stdlib.h>",
            "int rank, answer, flag, returns;", f"_Alignas(8) char bytes[{RAW_BYTES}];",
            *(f"MPI_{kind} {name};" for name, kind in HANDLES.items()),
            *(f"{each.element} {name}[{each.length}];" for name, each in _arrays("static")),
            *(f"{kind} {name}[] = {{{_listed(values)}}};"
              for kind, table in (("int", INTEGER_ARRAYS), ("MPI_Aint", ADDRESS_ARRAYS),
                                  ("MPI_Datatype", TYPE_ARRAYS))
              for name, values in table.items()),
            "void combine(void *in, void *out, int *count, MPI_Datatype *type) {}"]

    def main(self, functions: dict[str, list[int]], level: str) -> list[str]:
        def run(phase: str, between: str = "") -> list[str]:
            return ["for (int at = 1; at < argc; at++) {", between,
                    *(f"if (atoi(argv[at]) == {number}) {phase}_{number}();"
                      for number in functions[phase]), "}"]
        return ["int main(int argc, char **argv) {", *run("before_init"),
                f"MPI_Init_thread(&argc, &argv, {level}, &answer);",
                "MPI_Comm_rank(MPI_COMM_WORLD, &rank);",
                *run("body", "if (at > 1) MPI_Barrier(MPI_COMM_WORLD);"), "MPI_Finalize();",
                *run("after_finalize"), "}"]


class Fortran(Language):
    suffix = ".f90"
    flags = (*Language.flags, "-ffree-line-length-none", "-fallow-argument-mismatch")
    pick = "merge({then}, {otherwise}, {variable} == {equals})"
    part = "{array}({first} + 1)"
    copy = "{to} = {source}"
    store = "{array}(1) = {array}(1) + 1"
    release = "deallocate({array})"
    invoke = "call {name}()"
    on_rank = ("if (rank == {rank}) then", "end if")
    repeat = ("do step = 0, {times} - 1", "end do")
    on_second_thread = ("!$omp parallel num_threads(2)\nif (omp_get_thread_num() == 1) then",
                        "end if\n!$omp end parallel")
    _ELEMENTS = {"int": "integer", "float": "real", "double": "double precision"}
    _WORDS = {"MPI_INT": "MPI_INTEGER", "MPI_FLOAT": "MPI_REAL", "false": ".false.",
              "MPI_DOUBLE": "MPI_DOUBLE_PRECISION", "periods": "[.true.]", "function": "combine"}

    def __init__(self, binding: str) -> None:
        self._binding = binding

    def _handle(self, kind: str) -> str:
        return f"type(MPI_{kind})" if self._binding == "mpi_f08" else "integer"

    def word(self, text: str) -> str:
        return self._WORDS.get(text, text)

    def call(self, name: str, arguments: dict[str, str]) -> str:
        def passed(parameter: str) -> str:
            value = arguments[role_of(parameter)]
            return f"int({value}, MPI_ADDRESS_KIND)" if parameter[0] == "@" else value
        error = [] if self._binding == "mpi_f08" else ["error"]
        return f"call MPI_{name}({_listed([*map(passed, PROTOTYPES[name].parameters), *error])})"

    def function(self, name: str, arrays: list[str]) -> tuple[list[str], list[str]]:
        declarations, settings = [f"subroutine {name}()", "integer :: step"], []
        for each in arrays:
            element, length, storage = ARRAYS[each]
            declared = f"{self._ELEMENTS[element]}, target, asynchronous"
            if storage == "stack":
                declarations.append(f"{declared} :: {each}({length})")
            elif storage == "heap":
                declarations.append(f"{declared}, allocatable :: {each}(:)")
                settings.append(f"allocate({each}({length}))")
            if storage != "static":
                settings.append(f"{each} = 1")
        return [*declarations, *settings], ["returns = returns + 1", "end subroutine"]

    def head(self) -> list[str]:
        includes = self._binding == "mpif.h"
        is_f08 = self._binding == "mpi_f08"
        vectors = "type(c_ptr), value" if is_f08 else "integer"
        return [
            "module cases", "use omp_lib", "use iso_c_binding, only: c_ptr",
            *(["implicit none", "include 'mpif.h'"] if includes
              else [f"use {self._binding}", "implicit none"]),
            "integer :: rank, answer, error, returns = 0",
            f"character, target, asynchronous :: bytes({RAW_BYTES})",
            *(f"{self._handle(kind)} :: {name}" for name, kind in HANDLES.items()),
            *(f"{self._ELEMENTS[each.element]}, target, asynchronous :: {name}({each.length}) = 0"
              for name, each in _arrays("static")),
            *(f"{kind} :: {name}({len(values)}) = [{_listed(self.word(str(v)) for v in values)}]"
              for kind, table in (("integer", INTEGER_ARRAYS),
                                  ("integer(MPI_ADDRESS_KIND)", ADDRESS_ARRAYS),
                                  (self._handle("Datatype"), TYPE_ARRAYS))
              for name, values in table.items()),
            "contains", "subroutine combine(in, out, count, type)", f"{vectors} :: in, out",
            "integer :: count", f"{self._handle('Datatype')} :: type", "end subroutine"]

    def main(self, functions: dict[str, list[int]], level: str) -> list[str]:
        def run(phase: str, between: str = "") -> list[str]:
            return ["do at = 1, command_argument_count()", "call get_command_argument(at, word)",
                    between, *(f"if (word == '{number}') call {phase}_{number}()"
                               for number in functions[phase]), "end do"]
        return ["end module", "program generated", "use cases", "integer :: at",
                "character(16) :: word", *run("before_init"),
                f"call MPI_Init_thread({level}, answer, error)",
                "call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)",
                *run("body", "if (at > 1) call MPI_Barrier(MPI_COMM_WORLD, error)"),
                "call MPI_Finalize(error)", *run("after_finalize"), "end program"]


class Python(Language):
    suffix = ".py"
    pick = "({then} if {variable} == {equals} else {otherwise})"
    part = "memoryview({array})[{first}:]"
    store = "{array}[0] += 1"
    invoke = "{name}()"
    on_rank = ("if rank == {rank}:", "")
    repeat = ("for step in range({times}):", "")

    def word(self, text: str) -> str:
        return text.replace("MPI_", "MPI.")

    def call(self, name: str, arguments: dict[str, str]) -> str:
        return str(PROTOTYPES[name].python).replace("$", name).format(**arguments)

    def function(self, name: str, arrays: list[str]) -> tuple[list[str], list[str]]:
        local = [each for each in arrays if ARRAYS[each].storage != "static"]
        return [f"def {name}():", *("  " + self._declared(each) for each in local)], []

    @staticmethod
    def _declared(name: str) -> str:
        return f"{name} = array('{ARRAYS[name].element[0]}', [1] * {ARRAYS[name].length})"

    def head(self) -> list[str]:
        tables = {**INTEGER_ARRAYS, **ADDRESS_ARRAYS, **TYPE_ARRAYS}
        return ["import sys", "from array import array", "import mpi4py",
                "mpi4py.rc.thread_level = 'funneled'", "from mpi4py import MPI",
                "rank = MPI.COMM_WORLD.Get_rank()", f"bytes = array('i', [0] * {RAW_BYTES // 4})",
                *(self._declared(name) for name, _ in _arrays("static")),
                *(f"{name} = [{self.word(_listed(values))}]" for name, values in tables.items())]

    def main(self, functions: dict[str, list[int]], level: str) -> list[str]:
        return ["for at, number in enumerate(sys.argv[1:]):", "  if at: MPI.COMM_WORLD.Barrier()",
                "  globals()['body_' + number]()"]


LANGUAGES: dict[str, Language] = {
    "c": CLanguage(), **{name: Fortran(name) for name in ("mpif.h", "mpi", "mpi_f08")},
    "mpi4py": Python()}
