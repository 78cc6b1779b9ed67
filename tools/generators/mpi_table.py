"""Reads the table of MPI calls, and writes the header with each one's MpiFunction and parameters.

usage: mpi_table.py TABLE OUTPUT
"""

import re
import sys
from pathlib import Path
from typing import Iterator, List, NamedTuple, Optional, Tuple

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
ROLES = REPEATABLE_ROLES.union(POSITIONS, ["packbuf"], *BUFFERS["send"].values(),
                               *BUFFERS["receive"].values())

# The ParameterCheck of each role that has one. The probe checks buffers and requests by their role.
ROLE_CHECKS = {
    "comm": "communicator", "group": "group", "win": "window", "file": "file", "op": "op",
    "dest": "dest", "source": "source", "root": "root", "target": "target", "tag": "tag",
    "recvtag": "receive_tag", "color": "color", "mode": "mode", "lock_type": "lock_type",
    "status": "new_status", "file_status": "new_status", "n": "natural", "partitions": "natural",
    "flag": "pointer", "index": "pointer", "outcount": "pointer", "indices": "pointer[n]",
    "new_base": "pointer", "function": "callback", "str": "string", "size": "size",
    "disp_unit": "positive", "base": "base", "offset": "offset", "target_count": "count",
    "target_type": "target_type", "blocks": "count",
    "blocklength": "count", "blocklengths": "counts[blocks]", "oldtype": "datatype",
    "oldtypes": "datatypes[blocks]", "queried_type": "datatype", "committed_type": "to_commit",
}
# What messages call a parameter, where that is not its role.
ROLE_NAMES = {
    "type": "datatype", "inoutbuf": "buffer", "n": "count", "blocks": "count", "str": "name",
    "target": "target_rank", "target_type": "target_datatype", "oldtypes": "types",
    "file_status": "status", "new_base": "baseptr", "queried_type": "datatype",
    "committed_type": "datatype", "+communicator": "newcomm", "+group": "newgroup",
    "+datatype": "newtype", "+persistent": "request", "+window": "win", "-window": "win",
    "-communicator": "comm",
}
COMMUNICATOR_KINDS = ["intra", "inter", "cartesian", "graph"]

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
OPTIONS = {"nonlocal", "large", "forms", "cptr", "frequent", "exclusive", "any_time"}.union(
    FLAGS, SYNCHRONIZATIONS, COMMUNICATOR_KINDS, *ENUMS.values())


class Function(NamedTuple):
    name: str
    category: str
    parameters: List[str]  # their roles
    options: List[str]
    written: List[str]  # the parameters as the table has them, without those that a form adds


def with_other_forms(function: Function) -> Iterator[Function]:
    yield function
    if "forms" not in function.options:
        return
    stem = function.name[len("MPI_"):]
    options = [option for option in function.options if option != "frequent"]
    yield function._replace(name=f"MPI_I{stem.lower()}", options=options,
                            parameters=function.parameters + ["+request"])
    persistent = function._replace(parameters=function.parameters + ["_", "+persistent"])
    yield persistent._replace(name=f"MPI_{stem}_init", options=options)
    # Open MPI 4 has the persistent forms as an extension.
    yield persistent._replace(name=f"MPIX_{stem}_init",
                              options=[option for option in options if option != "large"])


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
            name, *written = signature.split()
            parameters = ["_" if ":" in word else word for word in written]
            name = name if name.startswith("MPIX_") else f"MPI_{name}"
            function = Function(name, category, parameters, options.split(), written)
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
    category = "handle" if function.category == "query" else function.category
    members = [f'.name = "{function.name}"', f".id = {index}",
               f".category = CallCategory::k{camel_case(category)}"]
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


def described_parameters(function: Function) -> Iterator[Tuple[str, str, Optional[int]]]:
    """The name, the check and the position of the length, of each parameter."""
    words = function.written + function.parameters[len(function.written):]
    names = [word.partition(":")[0] for word in words]
    for word, name in zip(words, names):
        if ":" in word:
            check = word.partition(":")[2]
        else:
            check = {"+": "pointer", "-": "to_free"}.get(word[0], ROLE_CHECKS.get(word, "none"))
            name = ROLE_NAMES.get(word, word.lstrip("+-"))
        check, *length = re.findall(r"\w+", check)
        yield name, check, names.index(length[0]) if length else None


def parameters_initializer(function: Function) -> str:
    """The C++ initializer of its MpiParameters."""
    needs = [option for option in function.options if option in COMMUNICATOR_KINDS]
    needs += ["topology"] if "neighbors" in function.options else ["any"]
    checked = [f"{{{position}, ParameterCheck::k{camel_case(check)}, "
               f"{'kAbsent' if length is None else length}}}"
               for position, (_, check, length) in enumerate(described_parameters(function))
               if check != "none"]
    flags = ", ".join(str(flag in function.options).lower() for flag in ("exclusive", "any_time"))
    listed = "{{" + ", ".join(checked) + "}}"
    return f"{{CommunicatorKind::k{camel_case(needs[0])}, {flags}, {listed}}}"


def header(functions: List[Function]) -> Iterator[str]:
    yield "// Generated from calls.txt by mpi_table.py."
    yield "#pragma once"
    yield '#include "libprobe/format/mpi_parameters.hpp"'
    yield "namespace hpcdiag::format {"
    yield f"inline constexpr std::array<MpiFunction, {len(functions)}> kMpiFunctions = {{{{"
    yield from (f"{initializer(function, index)}," for index, function in enumerate(functions))
    yield "}};"
    yield f"inline constexpr std::array<MpiParameters, {len(functions)}> kMpiParameters = {{{{"
    yield from (f"{parameters_initializer(function)}," for function in functions)
    yield "}};"
    yield f"inline constexpr std::array<const char*, {len(functions)}> kParameterNames = {{"
    for function in functions:
        yield '"' + " ".join(name for name, _, _ in described_parameters(function)) + '",'
    yield "};"
    yield "}"


if __name__ == "__main__":
    Path(sys.argv[2]).write_text("\n".join(header(read_table(Path(sys.argv[1])))) + "\n")
