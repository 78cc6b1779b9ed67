"""Reads the table of MPI calls, and writes the header with the MpiFunction of each.

usage: mpi_table.py TABLE OUTPUT
"""

import sys
from pathlib import Path
from typing import Iterator, List, NamedTuple

# The members of MpiFunction that a role of the same name sets, in the order of their declaration.
POSITIONS = """partitions op dest source root tag recvtag comm status code color group mode base
    new_base size disp_unit request n flag index outcount indices win target target_disp
    target_count target_type comparebuf lock_type file offset file_status blocks blocklength
    blocklengths oldtype oldtypes committed_type queried_type returned_types""".split()
# For each member of BufferParameters, the roles that set it.
BUFFERS = {
    "send": {"buffer": ["sendbuf", "inoutbuf"], "count": ["sendcount", "count"],
             "counts": ["sendcounts"], "displacements": ["sdispls"],
             "type": ["sendtype", "type"], "types": ["sendtypes"]},
    "receive": {"buffer": ["recvbuf", "inoutbuf"], "count": ["recvcount", "count"],
                "counts": ["recvcounts"], "displacements": ["rdispls"],
                "type": ["recvtype", "type"], "types": ["recvtypes"]},
}
REPEATABLE_ROLES = {"_", "str", "argv", "function"}
ROLES = REPEATABLE_ROLES.union(POSITIONS, *BUFFERS["send"].values(), *BUFFERS["receive"].values())

ENUMS = {
    "action": """init finalize abort session_init session_finalize get_contents connect commit
        allocate_memory free_memory attach_buffer detach_buffer fence begin_access end_access expose
        await_origins lock unlock flush flush_local sync_window attach_memory detach_memory
        complete peek start cancel free_request""".split(),
    "send_mode": ["standard", "buffered", "synchronous", "ready"],
    "shape": ["one_to_all", "all_to_one", "all_to_all", "prefix", "neighbors"],
}
SYNCHRONIZATIONS = {"synchronizes": "kAlways", "synchronizes_with_data": "kWithData"}
FLAGS = ["per_peer", "duplicates", "by_members"]
OPTIONS = {"nonlocal", "large", "forms", "cptr", "frequent"}.union(
    FLAGS, SYNCHRONIZATIONS, *ENUMS.values())


class Function(NamedTuple):
    name: str
    category: str
    parameters: List[str]
    options: List[str]


def with_other_forms(function: Function) -> Iterator[Function]:
    yield function
    if "forms" not in function.options:
        return
    stem = function.name[len("MPI_"):]
    options = [option for option in function.options if option != "frequent"]
    yield Function(f"MPI_I{stem.lower()}", function.category, function.parameters + ["+request"],
                   options)
    persistent = function.parameters + ["_", "+persistent"]
    yield Function(f"MPI_{stem}_init", function.category, persistent, options)
    # Open MPI 4 has the persistent forms as an extension.
    yield Function(f"MPIX_{stem}_init", function.category, persistent,
                   [option for option in options if option != "large"])


def mistakes(function: Function) -> Iterator[str]:
    for role in function.parameters:
        if role[0] in "+-" or role in REPEATABLE_ROLES:
            continue
        if role not in ROLES:
            yield f"the unknown role '{role}'"
        elif function.parameters.count(role) > 1:
            yield f"the role '{role}' twice"
    yield from (f"the unknown option '{each}'" for each in function.options if each not in OPTIONS)
    if function.category == "collective" and not set(ENUMS["shape"]) & set(function.options):
        yield "no shape"
    if ("dest" in function.parameters) != bool(set(ENUMS["send_mode"]) & set(function.options)):
        yield "only one of a dest and a send mode"


def read_table(path: Path) -> List[Function]:
    """Every function in all its forms, sorted by name."""
    functions: List[Function] = []
    category = ""
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if line.startswith("["):
            category = line.strip("[]")
        elif line and not line.startswith("#"):
            signature, _, options = line.partition("|")
            name, *parameters = signature.split()
            name = name if name.startswith("MPIX_") else f"MPI_{name}"
            function = Function(name, category, parameters, options.split())
            for mistake in mistakes(function):
                sys.exit(f"{path}:{number}: {name} has {mistake}; see the top of that file")
            functions += with_other_forms(function)
    return sorted(functions)


def is_nonlocal(function: Function) -> bool:
    roles, options = set(function.parameters), set(function.options)
    if roles & {"+request", "flag"}:
        return False
    if "nonlocal" in options or options & set(ENUMS["shape"]):
        return True  # even the initialization of a persistent collective
    return "+persistent" not in roles and (
        "source" in roles or ("dest" in roles and "buffered" not in options))


def camel_case(name: str) -> str:
    return name.title().replace("_", "")


def buffer_parameters(side: str, parameters: List[str]) -> Iterator[str]:
    if set(BUFFERS[side]["buffer"]) & set(parameters):
        members = [f".{member} = {parameters.index(role)}"
                   for member, roles in BUFFERS[side].items()
                   for role in roles if role in parameters]
        yield f".{side} = {{{', '.join(members)}}}"


def handle_parameters(sign: str, members: List[str], parameters: List[str]) -> Iterator[str]:
    positions = [position for position, role in enumerate(parameters) if role[0] == sign]
    for member, position in zip(members, positions):
        kind = parameters[position][1:].replace("persistent", "persistent_request")
        yield f".{member} = {{{position}, ObjectKind::k{camel_case(kind)}}}"


def initializer(function: Function, index: int) -> str:
    """The C++ initializer of its MpiFunction."""
    parameters, options = function.parameters, function.options
    members = [f'.name = "{function.name}"', f".id = {index}",
               f".category = CallCategory::k{camel_case(function.category)}"]
    members += [f".{member} = {camel_case(member)}::k{camel_case(value)}"
                for member, values in ENUMS.items() for value in values if value in options]
    members += [f".synchronization = Synchronization::{value}"
                for option, value in SYNCHRONIZATIONS.items() if option in options]
    if is_nonlocal(function):
        members.append(".nonlocal = true")
    members += [f".{flag} = true" for flag in FLAGS if flag in options]
    if "function" in parameters:
        bits = sum(1 << position for position, role in enumerate(parameters) if role == "function")
        members.append(f".callbacks = {bits}")
    for side in ("send", "receive"):
        members += buffer_parameters(side, parameters)
    members += [f".{role} = {parameters.index(role)}" for role in POSITIONS if role in parameters]
    members += handle_parameters("-", ["frees"], parameters)
    members += handle_parameters("+", ["makes", "also_makes"], parameters)
    return "{" + ", ".join(members) + "}"


def header(functions: List[Function]) -> Iterator[str]:
    yield "// Generated from calls.txt by mpi_table.py."
    yield "#pragma once"
    yield '#include "libprobe/format/mpi_functions.hpp"'
    yield "namespace hpcdiag::format {"
    yield f"inline constexpr std::array<MpiFunction, {len(functions)}> kMpiFunctions = {{{{"
    yield from (f"{initializer(function, index)}," for index, function in enumerate(functions))
    yield "}};"
    yield "}"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(header(read_table(Path(sys.argv[1])))) + "\n")
