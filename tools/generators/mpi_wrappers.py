"""Writes the probe's MPI entry points from the table of calls.

usage: mpi_wrappers.py TABLE OUTPUT HOT_OUTPUT
"""

import re
import sys
from pathlib import Path
from typing import Iterator, List, NamedTuple

# Parameter names of the table that are fields of CallSpec, in the order of the fields.
FIELDS = (
    "count", "counts", "type", "types", "rootcount", "rootcounts", "roottype", "partitions",
    "dest", "source", "root", "tag", "recvtag", "comm", "status", "code",
    "request", "n", "flag", "index", "outcount", "indices",
)
UNRECORDED = ("_", "buf", "str", "argv")
SPREADS = ("peers", "neighbors")
FLAGS = ("receives", "duplicates", "by_members")
NOT_ACTIONS = ("large", "forms", "cptr", "standard", "hot") + FLAGS + SPREADS


class Call(NamedTuple):
    name: str
    category: str
    parameters: List[str]
    options: List[str]


class Entry(NamedTuple):
    symbol: str
    fortran: bool
    large: bool


def with_other_forms(call: Call) -> Iterator[Call]:
    yield call
    if "forms" not in call.options:
        return
    stem = call.name[len("MPI_"):]
    call = call._replace(options=[option for option in call.options if option != "hot"])
    yield call._replace(name=f"MPI_I{stem.lower()}", parameters=call.parameters + ["+request"])
    persistent = call.parameters + ["_", "+persistent"]
    yield call._replace(name=f"MPI_{stem}_init", parameters=persistent)
    # Open MPI 4 has the persistent forms as an extension.
    small = [option for option in call.options if option != "large"]
    yield Call(f"MPIX_{stem}_init", call.category, persistent, small)


def read_table(path: Path) -> List[Call]:
    calls: List[Call] = []
    category = ""
    for line in path.read_text().splitlines():
        if line.startswith("["):
            category = line.strip("[]")
        elif line and not line.startswith("#"):
            signature, _, options = line.partition("|")
            name, *parameters = signature.split()
            for parameter in parameters:
                if parameter not in FIELDS + UNRECORDED and parameter[0] not in "+-":
                    sys.exit(f"{path}: {name} has an unknown parameter '{parameter}'")
            name = name if name.startswith("MPIX_") else f"MPI_{name}"
            calls += with_other_forms(Call(name, category, parameters, options.split()))
    return calls


def entries(call: Call) -> Iterator[Entry]:
    """The names of a call in C, mpif.h and `use mpi`, and in each MPI's mpi_f08."""
    only_large = call.name.endswith("_c")
    name = call.name[:-2] if only_large else call.name
    lower = name.lower()
    mpich_f08 = f"{lower}_f08ts_" if "buf" in call.parameters else f"{lower}_f08_"
    if not only_large:
        yield Entry(name, fortran=False, large=False)
        for symbol in sorted({f"{lower}_", f"{lower}_f08_", mpich_f08}):
            yield Entry(symbol, fortran=True, large=False)
    if only_large or "large" in call.options:
        yield Entry(f"{name}_c", fortran=False, large=True)
        yield Entry(f"{mpich_f08}large_", fortran=True, large=True)
    if "cptr" in call.options:
        yield Entry(f"{lower}_cptr_", fortran=True, large=False)


def constant(name: str) -> str:
    return "k" + name.title().replace("_", "")


def handle_parameter(parameters: List[str], position: int) -> str:
    kind = parameters[position][1:].replace("persistent", "persistent_request")
    return f"{{{position}, ObjectKind::{constant(kind)}}}"


def spec(call: Call, number: int, parameters: List[str]) -> str:
    fields = [f'.name = "{call.name}"', f".id = {number}",
              f".category = CallCategory::{constant(call.category)}"]
    fields += [f".action = Action::{constant(o)}" for o in call.options if o not in NOT_ACTIONS]
    fields += [f".spread = Spread::{constant(o)}" for o in call.options if o in SPREADS]
    fields += [f".{flag} = true" for flag in FLAGS if flag in call.options]
    fields += [f".{field} = {parameters.index(field)}" for field in FIELDS if field in parameters]
    for field, sign in (("frees", "-"), ("makes", "+")):
        handles = [handle_parameter(parameters, position)
                   for position, parameter in enumerate(parameters) if parameter[0] == sign]
        fields += [f".{name} = {handle}" for name, handle in zip((field, "also_makes"), handles)]
    return "{" + ", ".join(fields) + "}"


def is_hot(call: Call, entry: Entry) -> bool:
    return "hot" in call.options and entry.symbol in (call.name, call.name.lower() + "_")


def entry_point(call: Call, entry: Entry, spec_name: str, parameters: List[str]) -> str:
    arity = len(parameters) + (1 + parameters.count("str") if entry.fortran else 0)
    words = [f"a{position}" for position in range(arity)]
    error = len(parameters) if entry.fortran else "kAbsent"
    large = "true" if entry.large else "false"
    synchronous = "nullptr"
    if "standard" in call.options:
        synchronous = '"' + re.sub("([sS])end", r"\1send", entry.symbol) + '"'
    hot = is_hot(call, entry)
    return (
        f"HPCDIAG_EXPORT {'[[gnu::flatten]] ' if hot else ''}"
        f"Word {entry.symbol}({', '.join('Word ' + word for word in words)}) {{\n"
        "  static void* next = nullptr;\n"
        f'  static constexpr Entry entry{{&{spec_name}, "{entry.symbol}", {synchronous}, &next,\n'
        f"                               {arity}, {error}, {large}, {str(hot).lower()}}};\n"
        f"  std::array<Word, passed_words({arity})> words = {{{', '.join(words)}}};\n"
        f"  return {'intercept_hot<entry>(' if hot else 'intercept(entry, '}words.data(),\n"
        "      __builtin_return_address(0), reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()));\n"
        "}"
    )


def source(calls: List[Call], hot: bool) -> Iterator[str]:
    yield "// Generated from calls.txt by mpi_wrappers.py."
    yield f'#include "libprobe/mpi/{"hot_call" if hot else "entry"}.hpp"'
    yield "namespace hpcdiag::probe::mpi {"
    for number, call in enumerate(calls):
        in_fortran = [parameter for parameter in call.parameters if parameter != "argv"]
        for fortran, name, parameters in ((False, f"kC{number}", call.parameters),
                                          (True, f"kFortran{number}", in_fortran)):
            chosen = [entry for entry in entries(call)
                      if entry.fortran == fortran and is_hot(call, entry) == hot]
            if chosen:
                yield f"constexpr CallSpec {name}{spec(call, number, parameters)};"
            yield from (entry_point(call, entry, name, parameters) for entry in chosen)
    if not hot:
        enders = ", ".join(f'"{call.name}"' for call in calls if ends_objects(call))
        yield f"constexpr const char* kEnders[] = {{{enders}}};"
        yield "std::span<const char* const> functions_that_end_objects() { return kEnders; }"
    yield "}"


def ends_objects(call: Call) -> bool:
    frees = any(parameter[0] == "-" for parameter in call.parameters)
    return frees or "complete" in call.options or "free_request" in call.options


if __name__ == "__main__":
    table = read_table(Path(sys.argv[1]))
    Path(sys.argv[2]).write_text("\n".join(source(table, hot=False)) + "\n")
    Path(sys.argv[3]).write_text("\n".join(source(table, hot=True)) + "\n")
