"""The MPI calls that programs are made of, with arguments that are right unless a case says so."""

import re
from typing import NamedTuple, Optional

from .model import COUNT, Body, Call, OnRank, Value


class Prototype(NamedTuple):
    """A parameter with `&` is passed by address in C, and one with `@` is an MPI_Aint."""

    parameters: list[str]
    python: Optional[str]  # in mpi4py, with `$` for the method

    def has(self, role: str) -> bool:
        return role in self.parameters


_SEND, _RECV = "[{sbuf}, {scount}, {stype}]", "[{rbuf}, {rcount}, {rtype}]"
_SENDV, _RECVV = "[{sbuf}, {scounts}, {displs}, {stype}]", "[{rbuf}, {rcounts}, {displs}, {rtype}]"
_BOTH = "[{sbuf}, {count}, {type}], [{rbuf}, {count}, {type}]"
_BLOCKS = "sbuf scount stype rbuf rcount rtype"
_TARGET = "target @disp tcount ttype"
_TO_TARGET = "{target}, ({disp}, {tcount}, {ttype})"

_COLLECTIVES = {
    "Barrier": ("", ""),
    "Bcast": ("sbuf count type root", "[{sbuf}, {count}, {type}], {root}"),
    "Gather": (f"{_BLOCKS} root", f"{_SEND}, {_RECV}, {{root}}"),
    "Gatherv": ("sbuf scount stype rbuf rcounts displs rtype root", f"{_SEND}, {_RECVV}, {{root}}"),
    "Scatter": (f"{_BLOCKS} root", f"{_SEND}, {_RECV}, {{root}}"),
    "Scatterv": ("sbuf scounts displs stype rbuf rcount rtype root",
                 f"{_SENDV}, {_RECV}, {{root}}"),
    "Allgather": (_BLOCKS, f"{_SEND}, {_RECV}"),
    "Allgatherv": ("sbuf scount stype rbuf rcounts displs rtype", f"{_SEND}, {_RECVV}"),
    "Alltoall": (_BLOCKS, f"{_SEND}, {_RECV}"),
    "Alltoallv": ("sbuf scounts displs stype rbuf rcounts displs rtype", f"{_SENDV}, {_RECVV}"),
    "Reduce": ("sbuf rbuf count type op root", f"{_BOTH}, {{op}}, {{root}}"),
    "Allreduce": ("sbuf rbuf count type op", f"{_BOTH}, {{op}}"),
    "Reduce_scatter_block": ("sbuf rbuf count type op", f"{_BOTH}, {{op}}"),
    "Reduce_scatter": ("sbuf rbuf rcounts type op", None),
    "Scan": ("sbuf rbuf count type op", f"{_BOTH}, {{op}}"),
    "Exscan": ("sbuf rbuf count type op", f"{_BOTH}, {{op}}"),
    "Neighbor_allgather": (_BLOCKS, f"{_SEND}, {_RECV}"),
    "Neighbor_alltoall": (_BLOCKS, f"{_SEND}, {_RECV}"),
}
_TO = ("sbuf scount stype dest tag comm", f"{{comm}}.$({_SEND}, {{dest}}, {{tag}})")
_FROM = ("rbuf rcount rtype source rtag comm", f"{{comm}}.$({_RECV}, {{source}}, {{rtag}})")
_TABLE: dict[str, tuple[str, Optional[str]]] = {
    **dict.fromkeys(("Send", "Ssend", "Bsend"), _TO),
    **dict.fromkeys(("Isend", "Issend", "Send_init"),
                    (_TO[0] + " &request", "{request} = " + _TO[1])),
    "Recv": (_FROM[0] + " status", _FROM[1]),
    **dict.fromkeys(("Irecv", "Recv_init"), (_FROM[0] + " &request", "{request} = " + _FROM[1])),
    "Sendrecv": ("sbuf scount stype dest tag rbuf rcount rtype source rtag comm status",
                 f"{{comm}}.$({_SEND}, {{dest}}, {{tag}}, {_RECV}, {{source}}, {{rtag}})"),
    "Mprobe": ("source rtag comm &message status", "{message} = {comm}.$({source}, {rtag})"),
    "Mrecv": ("rbuf rcount rtype &message status", f"{{message}}.Recv({_RECV})"),
    "Start": ("&request", "{request}.$()"),
    "Wait": ("&request status", "{request}.$()"),
    "Test": ("&request &flag status", None),
    "Request_free": ("&request", "{request}.Free()"),
    "Comm_rank": ("comm &answer", "{comm}.Get_rank()"),
    "Comm_dup": ("comm &newcomm", "{newcomm} = {comm}.Dup()"),
    "Comm_split": ("comm color key &newcomm", "{newcomm} = {comm}.Split({color}, {key})"),
    "Comm_free": ("&newcomm", "{newcomm}.Free()"),
    "Comm_group": ("comm &group", "{group} = {comm}.Get_group()"),
    "Group_incl": ("group one ranks &newgroup", "{newgroup} = {group}.Incl({ranks})"),
    "Group_free": ("&group", "{group}.Free()"),
    "Cart_create": ("comm one dims periods false &newcomm",
                    "{newcomm} = {comm}.Create_cart({dims}, [True])"),
    "Type_contiguous": ("count type &newtype", "{newtype} = {type}.Create_contiguous({count})"),
    "Type_vector": ("count blocklength stride type &newtype",
                    "{newtype} = {type}.Create_vector({count}, {blocklength}, {stride})"),
    "Type_create_struct": ("count blocklengths offsets types &newtype",
                           "{newtype} = MPI.Datatype.Create_struct({blocklengths}, {offsets}, "
                           "{types})"),
    "Type_commit": ("&newtype", "{newtype}.Commit()"),
    "Type_free": ("&newtype", "{newtype}.Free()"),
    "Op_create": ("function false &newop", None),
    "Op_free": ("&newop", None),
    "Win_create": ("base @size unit info comm &win",
                   "{win} = MPI.Win.Create(memoryview({base})[:{size} // 4], {unit}, comm={comm})"),
    "Win_free": ("&win", "{win}.Free()"),
    "Win_fence": ("assertion win", "{win}.Fence({assertion})"),
    "Win_lock": ("lock target assertion win", "{win}.Lock({target}, {lock})"),
    "Win_unlock": ("target win", "{win}.Unlock({target})"),
    "Win_lock_all": ("assertion win", "{win}.Lock_all()"),
    "Win_unlock_all": ("win", "{win}.Unlock_all()"),
    "Win_flush": ("target win", "{win}.Flush({target})"),
    "Win_post": ("newgroup assertion win", "{win}.Post({newgroup})"),
    "Win_start": ("newgroup assertion win", "{win}.Start({newgroup})"),
    "Win_complete": ("win", "{win}.Complete()"),
    "Win_wait": ("win", "{win}.Wait()"),
    "Put": (f"sbuf scount stype {_TARGET} win", f"{{win}}.$({_SEND}, {_TO_TARGET})"),
    "Get": (f"rbuf rcount rtype {_TARGET} win", f"{{win}}.$({_RECV}, {_TO_TARGET})"),
    "Accumulate": (f"sbuf scount stype {_TARGET} op win",
                   f"{{win}}.$({_SEND}, {_TO_TARGET}, {{op}})"),
    "File_open": ("comm path amode info &fh", "{fh} = MPI.File.Open({comm}, {path}, {amode})"),
    "File_close": ("&fh", "{fh}.Close()"),
    "File_write": ("fh sbuf scount stype status", f"{{fh}}.Write({_SEND})"),
    "File_write_all": ("fh sbuf scount stype status", f"{{fh}}.Write_all({_SEND})"),
    "File_iwrite": ("fh sbuf scount stype &request", f"{{request}} = {{fh}}.Iwrite({_SEND})"),
    "File_sync": ("fh", "{fh}.Sync()"),
}


def nonblocking(name: str) -> str:
    return "I" + name.lower()


for _name, (_parameters, _python) in _COLLECTIVES.items():
    _call = None if _python is None else f"{{comm}}.$({_python})"
    _TABLE[_name] = (f"{_parameters} comm", _call)
    _TABLE[nonblocking(_name)] = (f"{_parameters} comm &request", _call and "{request} = " + _call)
    _TABLE[_name + "_init"] = (f"{_parameters} comm info &request", None)

PROTOTYPES = {name: Prototype(roles.split(), python) for name, (roles, python) in _TABLE.items()}
BLOCKING_COLLECTIVES = list(_COLLECTIVES)
COLLECTIVES = [form for name in _COLLECTIVES for form in (name, nonblocking(name), name + "_init")]
SENDS = ["Send", "Ssend", "Isend", "Issend", "Send_init", "Sendrecv"]
RECEIVES = ["Recv", "Irecv", "Recv_init", "Mrecv", "Sendrecv"]
ACCESSES = ["Put", "Get", "Accumulate"]

_DEFAULTS: dict[str, Value] = {
    "sbuf": "stack_int", "rbuf": "stack_int_out", "base": "static_int",
    **dict.fromkeys(("count", "scount", "rcount", "tcount"), COUNT),
    **dict.fromkeys(("type", "stype", "rtype", "ttype"), "MPI_INT"),
    "scounts": "counts", "rcounts": "counts", "dest": 1, "source": 0, "tag": 7, "rtag": 7,
    "root": 0, "op": "MPI_SUM", "comm": "MPI_COMM_WORLD", "status": "MPI_STATUS_IGNORE",
    "info": "MPI_INFO_NULL", "newcomm": "comm", "newtype": "dtype", "newop": "op",
    "newgroup": "group2", "color": 0, "key": 0, "one": 1, "dims": "two", "blocklength": 1,
    "stride": 2, "blocklengths": "ones", "size": 64, "unit": 4, "assertion": 0, "target": 1,
    "disp": 0, "lock": "MPI_LOCK_SHARED", "path": '"misuse.bin"',
    "amode": "MPI_MODE_CREATE + MPI_MODE_RDWR",
}
# What a case may set with one word.
_FAMILIES = {"count": ("scount", "rcount", "tcount"), "type": ("stype", "rtype", "ttype"),
             "counts": ("scounts", "rcounts")}


def role_of(parameter: str) -> str:
    return parameter.lstrip("&@")


def takes(name: str, role: str) -> bool:
    roles = map(role_of, PROTOTYPES[name].parameters)
    return not {role, *_FAMILIES.get(role, ())}.isdisjoint(roles)


def call(name: str, blamed: bool = False, **given: Value) -> Call:
    """Arguments that the function lacks are ignored."""
    for family, members in _FAMILIES.items():
        if family in given:
            given = {**dict.fromkeys(members, given[family]), **given}
    roles = map(role_of, PROTOTYPES[name].parameters)
    return Call(name, {role: given.get(role, _DEFAULTS.get(role, role)) for role in roles}, blamed)


def begin(name: str, blamed: bool = False, **given: Value) -> Body:
    """Starts an operation. A blocking one is then over."""
    if name == "Mrecv":
        return [call("Mprobe", blamed, **given), call(name, blamed, **given)]
    started = [call("Start", blamed, **given)] if name.endswith("_init") else []
    return [call(name, blamed, **given), *started]


def end(name: str, blamed: bool = False, request: Value = "request") -> Body:
    if not takes(name, "request"):
        return []
    freed = [call("Request_free", request=request)] if name.endswith("_init") else []
    return [call("Wait", blamed, request=request), *freed]


def operation(name: str, blamed: bool = False, **given: Value) -> Body:
    return [*begin(name, blamed, **given), *end(name)]


def send(name: str, blamed: bool = False, **given: Value) -> OnRank:
    """From rank 0 to rank 1."""
    return OnRank(0, operation(name, blamed, source="MPI_PROC_NULL", **given))


def receive(name: str, blamed: bool = False, **given: Value) -> OnRank:
    return OnRank(1, operation(name, blamed, dest="MPI_PROC_NULL", **given))


def on_its_communicator(name: str, body: Body) -> Body:
    """Makes `comm` a ring, if the collective needs neighbours."""
    if communicator_for(name) != "comm":
        return body
    return [call("Cart_create"), *body, call("Comm_free")]


def communicator_for(name: str) -> str:
    return "comm" if re.match("I?neighbor", name, re.IGNORECASE) else "MPI_COMM_WORLD"


def collective(name: str, blamed: bool = False, **given: Value) -> Body:
    given.setdefault("comm", communicator_for(name))
    return operation(name, blamed, **given)


def with_window(body: Body, **given: Value) -> Body:
    return [call("Win_create", False, **given), *body, call("Win_free")]


def fenced(*body: OnRank) -> Body:
    return [call("Win_fence"), *body, call("Win_fence")]


def with_file(body: Body) -> Body:
    return [call("File_open"), *body, call("File_close")]
