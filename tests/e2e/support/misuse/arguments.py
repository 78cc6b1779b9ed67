"""Cases for invalid-argument and mpi-error."""

from typing import Iterator, NamedTuple

from .calls import (ACCESSES, COLLECTIVES, RECEIVES, SENDS, begin, call, collective,
                    communicator_for, end, fenced, on_its_communicator, operation, receive, send,
                    takes, with_file, with_window)
from .model import (BINDINGS, C, COMPILED, Body, Case, Copy, Either, OnRank, OnSecondThread, Pick,
                    Repeat, Value, Variants)

RULE = "invalid-argument"


class Fault(NamedTuple):
    name: str
    role: str
    wrong: Value
    right: Value
    bindings: frozenset[str] = BINDINGS
    before: Body = []
    after: Body = []

    def given(self) -> dict[str, Value]:
        return {self.role: Either(self.wrong, self.right)}

    def case(self, function: str, body: Body) -> Case:
        return Case(RULE, f"{function} {self.name}", [*self.before, *body, *self.after],
                    self.bindings)


def freed_early(name: str, role: str, handle: str, make: Body, free: str) -> Fault:
    """The call gets a copy of a handle that has been freed."""
    return Fault(name, role, handle + "2", handle, COMPILED,
                 [*make, Copy(handle + "2", handle), Variants([call(free)], [])],
                 [Variants([], [call(free)])])


_ONE_INT = call("Type_contiguous", count=1)
# mpi4py refuses the faults that are for COMPILED itself, or cannot express them.
OF_DATA = [
    Fault("negative count", "count", -1, 4, COMPILED),
    Fault("negative counts", "counts", "negative", "counts", COMPILED),
    Fault("null datatype", "type", "MPI_DATATYPE_NULL", "MPI_INT", COMPILED),
    Fault("uncommitted datatype", "type", "dtype", "dtype", BINDINGS,
          [_ONE_INT, Variants([], [call("Type_commit")])], [call("Type_free")]),
    freed_early("freed datatype", "type", "dtype", [_ONE_INT, call("Type_commit")], "Type_free"),
    Fault("null send buffer", "sbuf", "NULL", "stack_int", C),
    Fault("null receive buffer", "rbuf", "NULL", "stack_int_out", C),
    Fault("null request", "request", "NULL", "request", C),
]
OF_COMMUNICATOR = [
    Fault("null communicator", "comm", "MPI_COMM_NULL", "MPI_COMM_WORLD", COMPILED),
    freed_early("freed communicator", "comm", "comm", [call("Comm_dup")], "Comm_free"),
]
OF_SEND = [
    Fault("rank past the last", "dest", 2, 1),
    Fault("negative rank", "dest", -9, 1),
    Fault("negative tag", "tag", -9, 7),
    Fault("wildcard tag", "tag", "MPI_ANY_TAG", 7),
]
OF_RECEIVE = [Fault("rank past the last", "source", 2, 0), Fault("negative tag", "rtag", -9, 7)]
OF_REDUCTION = [
    Fault("null operation", "op", "MPI_OP_NULL", "MPI_SUM"),
    Fault("MPI_MAXLOC of integers", "op", "MPI_MAXLOC", "MPI_MAX"),
]
OF_COLLECTIVE = [
    Fault("root past the last", "root", 2, 0),
    Fault("negative root", "root", -9, 0),
    Fault("MPI_REPLACE", "op", "MPI_REPLACE", "MPI_SUM"),
    freed_early("freed operation", "op", "op", [call("Op_create")], "Op_free"),
]


def messages() -> Iterator[Case]:
    for fault in [*OF_DATA, *OF_COMMUNICATOR, *OF_SEND]:
        peer = {"comm": fault.right} if fault.role == "comm" and fault.before else {}
        for name in SENDS:
            if takes(name, fault.role) and fault.role != "rbuf":
                yield fault.case(f"{name} sends", [send(name, True, **fault.given()),
                                                   Variants([], [receive("Recv", False, **peer)])])
    for fault in [*OF_DATA, *OF_COMMUNICATOR, *OF_RECEIVE]:
        peer = {"comm": fault.right} if fault.role == "comm" and fault.before else {}
        for name in RECEIVES:
            if takes(name, fault.role) and fault.role != "sbuf":
                sent = send("Send", False, **peer)
                yield fault.case(f"{name} receives", [Variants([] if peer else [sent], [sent]),
                                                      receive(name, True, **fault.given())])
    late_faults = {"tag": (-9, 7), "dest": (2, 1), "count": (-1, 4)}
    for name in ("Send", "Isend"):
        for role, (wrong, right) in late_faults.items():
            late = {role: Either(Pick("step", 150, wrong, right), right)}
            yield Case(RULE, f"{name} late {role}",
                       [Repeat(200, [send(name, True, **late), receive("Recv")])], COMPILED)


def collectives() -> Iterator[Case]:
    for name in COLLECTIVES:
        for fault in [*OF_DATA, *OF_COMMUNICATOR, *OF_REDUCTION, *OF_COLLECTIVE]:
            # A predefined operation takes no derived datatype, so the twin would be wrong too.
            derived = fault.role == "type" and fault.before and takes(name, "op")
            other_comm = fault.role == "comm" and communicator_for(name) == "comm"
            if takes(name, fault.role) and not derived and not other_comm:
                yield fault.case(name, on_its_communicator(
                    name, collective(name, True, **fault.given())))
        if takes(name, "op"):
            yield Case(RULE, f"{name} MPI_BAND of reals", collective(
                name, True, sbuf="stack_float", rbuf="stack_float_out", type="MPI_FLOAT",
                op=Either("MPI_BAND", "MPI_SUM")))
        if takes(name, "rbuf") and communicator_for(name) != "comm":
            yield Case(RULE, f"{name} aliased buffers",
                       collective(name, True, rbuf=Either("stack_int", "stack_int_out")), COMPILED)


def windows_and_files() -> Iterator[Case]:
    of_access = [Fault("rank past the last", "target", 2, 1),
                 Fault("null window", "win", "MPI_WIN_NULL", "win", COMPILED)]
    for fault in [*OF_DATA, *OF_REDUCTION, *of_access]:
        for name in ACCESSES:
            if takes(name, fault.role):
                access = OnRank(0, [call(name, True, **fault.given())])
                yield fault.case(name, with_window(fenced(access)))
        for name in ("File_write", "File_write_all"):
            if takes(name, fault.role):
                yield fault.case(name, with_file([call(name, True, **fault.given())]))


def handles() -> Iterator[Case]:
    null_comm = OF_COMMUNICATOR[0]
    null_type = OF_DATA[2]
    for name, undo, faults in [
        ("Comm_rank", None,
         [*OF_COMMUNICATOR, Fault("null result", "answer", "NULL", "answer", C)]),
        ("Comm_dup", "Comm_free", [null_comm, Fault("null result", "newcomm", "NULL", "comm", C)]),
        ("Comm_split", "Comm_free", [null_comm, Fault("negative color", "color", -9, 0)]),
        ("Cart_create", "Comm_free", [null_comm, Fault("too large a grid", "dims", "many", "two")]),
        ("Type_contiguous", "Type_free", [OF_DATA[0], null_type]),
        ("Type_vector", "Type_free",
         [OF_DATA[0], null_type, Fault("negative blocklength", "blocklength", -1, 1)]),
        ("Win_create", "Win_free", [null_comm, Fault("negative size", "size", -4, 64, COMPILED),
                                    Fault("zero unit", "unit", 0, 4, COMPILED)]),
    ]:
        for fault in faults:
            undone = [call(undo)] if undo else []
            yield fault.case(name, [call(name, True, **fault.given()), *undone])
    for name, role, handle, make in [("Type_free", "newtype", "dtype", "Type_contiguous"),
                                     ("Comm_free", "newcomm", "comm", "Comm_dup")]:
        copy: dict[str, Value] = {role: handle + "2"}
        yield Case(RULE, f"{name} of a null handle",
                   [call(make), call(name), Variants([call(name, True)], [])], COMPILED)
        yield Case(RULE, f"{name} twice", [call(make), Copy(handle + "2", handle), call(name),
                                           Variants([call(name, True, **copy)], [])], COMPILED)
    yield Case(RULE, "Test null flag",
               [call("Isend", dest="MPI_PROC_NULL"),
                call("Test", True, flag=Either("NULL", "flag")), call("Wait")], C)


def order_of_calls() -> Iterator[Case]:
    for name in ("Comm_rank", "Barrier", "Allreduce", "Isend"):
        calls = operation(name, True, dest="MPI_PROC_NULL")
        misplaced: Body = [Variants(calls, [])]
        yield Case(RULE, f"{name} before MPI_Init", [Variants([], calls)], COMPILED,
                   before_init=misplaced)
        yield Case(RULE, f"{name} after MPI_Finalize", [Variants([], calls)], COMPILED,
                   after_finalize=misplaced)
    for name in ("Barrier", "Isend"):
        yield Case(RULE, f"{name} off the main thread",
                   [OnSecondThread(operation(name, True, dest="MPI_PROC_NULL"))], COMPILED)
    yield Case(RULE, "Send_init never started",
               [OnRank(0, [call("Send_init", True), Variants([], [call("Start")]),
                           *end("Send_init", True)]), receive("Recv")])
    yield Case(RULE, "Recv_init started twice",
               [OnRank(1, [*begin("Recv_init"), Variants([call("Start", True)], [])]),
                call("Barrier"), send("Send"), OnRank(1, end("Recv_init"))])


def refused() -> Iterator[Case]:
    for sender in SENDS:
        for receiver in RECEIVES:
            yield Case("mpi-error", f"{sender} too long for {receiver}", [
                send(sender, scount=Either(8, 4)),
                OnRank(1, [*begin(receiver, True, dest="MPI_PROC_NULL"), *end(receiver, True)])])
    for receiver in ("Recv", "Irecv"):
        yield Case("mpi-error", f"a late message too long for {receiver}", [Repeat(200, [
            send("Send", scount=Either(Pick("step", 150, 5, 4), 4)),
            OnRank(1, [*begin(receiver, True), *end(receiver, True)])])])


def cases() -> Iterator[Case]:
    for source in (messages, collectives, windows_and_files, handles, order_of_calls, refused):
        yield from source()
