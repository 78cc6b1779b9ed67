"""Writes the probe's MPI wrappers from the table of calls.

usage: mpi_wrappers.py TABLE OUTPUT FREQUENT_OUTPUT
"""

import re
import sys
from pathlib import Path
from typing import Iterator, List, NamedTuple

from mpi_table import Function, initializer, read_table


class Entry(NamedTuple):
    """One exported name of a function."""
    symbol: str
    fortran: bool
    large: bool

    @property
    def profiling(self) -> bool:
        return self.symbol.startswith("P")


def entries(function: Function) -> Iterator[Entry]:
    """The names of a function in C, mpif.h and `use mpi`, and in each MPI's mpi_f08.

    Fortran's mpi_wait and MPI_WAIT are left out: they would replace a library's own variable or
    function of that name. Calls of them, and of pmpi_wait_, are recorded when they reach C.
    """
    only_large = function.name.endswith("_c")
    name = function.name[:-2] if only_large else function.name
    lower = name.lower()
    has_buffer = any(role.endswith("buf") or role == "base" for role in function.parameters)
    f08 = "f08ts" if has_buffer else "f08"
    prefixes = [""] if function.category == "query" else ["", "P"]
    if not only_large:
        for prefix in prefixes:
            yield Entry(prefix + name, fortran=False, large=False)
        for ending in sorted({"_", "__", "_f08_", f"_{f08}_"}):
            yield Entry(lower + ending, fortran=True, large=False)
    if only_large or "large" in function.options:
        for prefix in prefixes:
            yield Entry(f"{prefix}{name}_c", fortran=False, large=True)
        for ending in (f"_{f08}_large_", f"_c_{f08}_"):
            yield Entry(lower + ending, fortran=True, large=True)
    if "cptr" in function.options:
        for ending in ("_cptr_", "_cptr__"):
            yield Entry(lower + ending, fortran=True, large=False)


def is_frequent(function: Function, entry: Entry) -> bool:
    """The names that compilers use by default, of a function that jobs call often."""
    return "frequent" in function.options and not entry.large and not entry.symbol.endswith("__")


def synchronous_symbol(function: Function, entry: Entry) -> str:
    """The function that replaces a standard send under HPCDIAG_UNBUFFERED, if MPI has one."""
    if "standard" not in function.options or {"source", "partitions"} & set(function.parameters):
        return "nullptr"
    return '"' + re.sub("([sS])end", r"\1send", entry.symbol) + '"'


def wrapper(function: Function, entry: Entry, spec: str, slot: int) -> str:
    parameters = function.parameters
    arity = len(parameters) + (1 + parameters.count("str") if entry.fortran else 0)
    words = [f"a{position}" for position in range(arity)]
    error = len(parameters) if entry.fortran else "kAbsent"
    descriptors = "_f08ts" in entry.symbol
    flags = ", ".join(str(flag).lower() for flag in (entry.large, descriptors, entry.profiling))
    listed = ", ".join(words)
    frequent = is_frequent(function, entry)
    if frequent:
        which = f"FixedFunction<{spec}.id, format::kMpiFunctions>"
        body = f"  return intercept_frequent<entry, {which}>({listed});\n"
    else:
        intercept = "intercept_query" if function.category == "query" else "intercept"
        body = (f"  std::array<Word, passed_words({arity})> words = {{{listed}}};\n"
                f"  return {intercept}(entry, words.data(), __builtin_return_address(0),\n"
                "                   HPCDIAG_CALLER_FRAME);\n")
    return (
        f"HPCDIAG_EXPORT {'[[gnu::flatten]] ' if frequent else ''}"
        f"Word {entry.symbol}({', '.join('Word ' + word for word in words)}) {{\n"
        f'  static constexpr Entry entry{{&{spec}, "{entry.symbol}",\n'
        f"      {synchronous_symbol(function, entry)}, &next_definitions[{slot}], {slot},\n"
        f"      {arity}, {error}, {flags}, is_cacheable({spec})}};\n"
        f"{body}}}"
    )


def source(functions: List[Function], frequent: bool) -> Iterator[str]:
    """The frequent wrappers are slow to compile, so they have a file of their own."""
    yield "// Generated from calls.txt by mpi_wrappers.py."
    yield f'#include "libprobe/collectors/mpi/wrappers/{"cached" if frequent else "entry"}.hpp"'
    yield '#include "mpi_function_table.hpp"'
    yield "namespace hpcdiag::probe::mpi {"
    symbols = [entry.symbol for function in functions for entry in entries(function)]
    slots = {symbol: slot for slot, symbol in enumerate(symbols)}
    yield ('[[gnu::visibility("hidden")]] '
           f"{'extern ' if frequent else ''}NextDefinitions next_definitions[{len(symbols)}];")
    yield f"static_assert({len(symbols)} <= 1 << Entry::kNumberBits);"
    for index, function in enumerate(functions):
        spec = fortran_spec = f"format::kMpiFunctions[{index}]"
        in_fortran = function._replace(
            parameters=[role for role in function.parameters if role != "argv"])
        if in_fortran != function and not frequent:
            fortran_spec = f"kFortran{index}"
            yield f"constexpr MpiFunction {fortran_spec}{initializer(in_fortran, index)};"
        for entry in entries(function):
            if is_frequent(function, entry) == frequent:
                yield wrapper(in_fortran if entry.fortran else function, entry,
                              fortran_spec if entry.fortran else spec, slots[entry.symbol])
    yield "}"


if __name__ == "__main__":
    table = read_table(Path(sys.argv[1]))
    Path(sys.argv[2]).write_text("\n".join(source(table, frequent=False)) + "\n")
    Path(sys.argv[3]).write_text("\n".join(source(table, frequent=True)) + "\n")
