"""Cases about memory: buffer-in-use, buffer-mismatch and rma-misuse."""

from typing import Iterator

from .calls import (ACCESSES, COLLECTIVES, begin, call, collective, communicator_for, end, fenced,
                    on_its_communicator, receive, send, takes, with_file, with_window)
from .model import (COMPILED, Body, Case, Either, From, OnRank, Release, Statement, Store,
                    Subroutine, Value, Variants)

PENDING_SENDS = ("Isend", "Issend", "Send_init")
PENDING_RECEIVES = ("Irecv", "Recv_init")


def too_soon(statement: Statement, completion: Body) -> Variants:
    return Variants([statement, *completion], [*completion, statement])


def in_use() -> Iterator[Case]:
    def case(name: str, body: Body, bindings: frozenset[str] = Case.bindings) -> Case:
        return Case("buffer-in-use", name, body, bindings, verify=True)

    written = Store("stack_int", True)
    for name in PENDING_SENDS:
        yield case(f"{name} written", [
            OnRank(0, [*begin(name, True), too_soon(written, end(name))]), receive("Recv")])
        yield case(f"{name} freed", [
            OnRank(0, [*begin(name, True, sbuf="heap_int"),
                       too_soon(Release("heap_int", True), end(name))]), receive("Recv")], COMPILED)
        yield case(f"{name} out of scope", [
            OnRank(0, [Subroutine(begin(name, True, sbuf=Either("stack_int", "static_int"))),
                       *end(name)]), receive("Recv")], COMPILED)
    for name in PENDING_RECEIVES:
        for label, second in (("the same", 0), ("an overlapping", 2)):
            yield case(f"{name} twice into {label} buffer", [send("Send"), send("Send"), OnRank(1, [
                *begin(name, True),
                *begin(name, True, request="request2",
                       rbuf=Either(From("stack_int_out", second), From("stack_int_out", 4))),
                *end(name), *end(name, request="request2")])])
        for other in ("Send", "Isend"):
            yield case(f"{other} from the buffer of {name}", [send("Send"), OnRank(1, [
                *begin(name, True),
                *begin(other, True, sbuf=Either("stack_int_out", "stack_int"), dest=0,
                       request="request2"),
                *end(name), *end(other, request="request2")]),
                OnRank(0, [call("Recv", source=1)])])
        yield case(f"{name} written", [
            send("Send"),
            OnRank(1, [*begin(name, True), too_soon(Store("stack_int_out", True), end(name))])])
        yield case(f"{name} freed", [send("Send"), OnRank(1, [
            *begin(name, True, rbuf="heap_int"), too_soon(Release("heap_int", True), end(name))])],
            COMPILED)
    for name in COLLECTIVES:
        if takes(name, "request") and takes(name, "sbuf"):
            yield case(f"{name} written", on_its_communicator(name, [
                *begin(name, True, comm=communicator_for(name)),
                OnRank(0, [too_soon(written, end(name))]), OnRank(1, end(name))]))
    yield case("File_iwrite written",
               with_file([call("File_iwrite", True), too_soon(written, end("File_iwrite"))]))
    for name in ("Put", "Accumulate"):
        yield case(f"{name} written before the fence", with_window([
            call("Win_fence"), OnRank(0, [call(name, True)]),
            too_soon(written, [call("Win_fence")])]))
        yield case(f"{name} written before the unlock", with_window([OnRank(0, [
            call("Win_lock"), call(name, True), too_soon(written, [call("Win_unlock")])])]))
    yield case("Get twice into one buffer", with_window(fenced(OnRank(0, [
        call("Get", True),
        call("Get", True, disp=4, rbuf=Either("stack_int_out", From("stack_int_out", 4)))]))))


def uses_of(buffer: Value, datatype: str, other: str) -> Iterator[tuple[str, Body]]:
    """Each kind of call, with `buffer` for 4 elements. `other` is a buffer that fits."""
    sent: dict[str, Value] = {"sbuf": buffer, "rbuf": other, "type": datatype}
    for name in ("Send", "Isend"):
        yield name, [send(name, True, **sent), receive("Recv", False, **sent)]
    for name in ("Recv", "Irecv"):
        yield name, [send("Send", sbuf=other, type=datatype, count=2),
                     receive(name, True, rbuf=buffer, type=datatype)]
    for name in ("Allreduce", "Ireduce", "Gather", "Allgatherv"):
        yield name, collective(name, True, **sent)
    yield "Put", with_window(fenced(OnRank(0, [call("Put", True, **sent)])), base="bytes")
    yield "File_write", with_file([call("File_write", True, **sent)])


def mismatched() -> Iterator[Case]:
    for storage in ("stack", "static", "heap"):
        for fault, wrong, element, datatype in (
                ("doubles as reals", "double", "float", "MPI_FLOAT"),
                ("reals as integers", "float", "int", "MPI_INT"),
                ("count past the end", "int_short", "int", "MPI_INT")):
            buffer = Either(f"{storage}_{wrong}", f"{storage}_{element}")
            for name, body in uses_of(buffer, datatype, f"stack_{element}_out"):
                yield Case("buffer-mismatch", f"{name} {storage} {fault}", body, COMPILED,
                           verify=True)


def one_sided() -> Iterator[Case]:
    def case(name: str, body: Body, verify: bool = False) -> Case:
        return Case("rma-misuse", name, with_window(body), verify=verify)

    fence, lock, unlock = call("Win_fence"), call("Win_lock"), call("Win_unlock")
    for name in ACCESSES:
        access = call(name, True)
        yield case(f"{name} before any epoch", [Variants([], [fence]), OnRank(0, [access]), fence])
        yield case(f"{name} after the last fence", [
            fence, call("Win_fence", assertion=Either("MPI_MODE_NOSUCCEED", 0)),
            OnRank(0, [access]), fence])
        yield case(f"{name} with no closing fence",
                   [fence, OnRank(0, [access]), Variants([], [fence])])
        yield case(f"{name} to a rank that is not locked", [OnRank(0, [
            call("Win_lock", target=Either(0, 1)), access,
            call("Win_unlock", target=Either(0, 1))])])
        yield case(f"{name} after the unlock",
                   [OnRank(0, [lock, Variants([unlock, access], [access, unlock])])])
        yield case(f"{name} after MPI_Win_complete", [
            call("Comm_group"), OnRank(0, [call("Group_incl", ranks="second"), call("Win_start"),
                                           Variants([call("Win_complete"), access],
                                                    [access, call("Win_complete")])]),
            OnRank(1, [call("Group_incl", ranks="first"), call("Win_post"), call("Win_wait")]),
            call("Group_free"), call("Group_free", group="group2")])
        for label, disp in (("past the window", 14), ("far past the window", 1 << 20)):
            yield case(f"{name} {label}",
                       fenced(OnRank(0, [call(name, True, disp=Either(disp, 12))])))
        yield case(f"{name} in a lock inside a fence epoch", [
            fence, OnRank(0, [access]), Variants([], [fence]),
            OnRank(0, [call("Win_lock", True), call(name, True, disp=8, rbuf="static_int_out"),
                       unlock]), Variants([fence], [call("Barrier")])])
        yield Case("rma-misuse", f"{name} after the window's memory was freed", [
            call("Win_create", True, base="heap_int"), fence,
            Variants([Release("heap_int", True)], []), OnRank(0, [call(name)]), fence,
            call("Win_free")], COMPILED, verify=True)
        second = call(name, True, disp=Either(2, 4), sbuf="static_int_out", rbuf="static_int_out")
        first = call("Put", True)
        yield case(f"Put and {name} from one rank", fenced(OnRank(0, [first, second])), True)
        yield case(f"Put and {name} from two ranks",
                   fenced(OnRank(0, [first]), OnRank(1, [second])), True)
        yield case(f"Put and {name} in one lock", [OnRank(0, [
            call("Win_lock_all"), first, Variants([], [call("Win_flush")]),
            call(name, True, sbuf="static_int_out"), call("Win_unlock_all")])], True)
        yield case(f"{name} while the target stores", [
            fence, OnRank(0, [access]), too_soon(OnRank(1, [Store("static_int", True)]), [fence])],
            True)
    for opening, closing in (("Win_lock", "Win_unlock"), ("Win_lock_all", "Win_unlock_all")):
        yield case(f"{opening} left open",
                   [OnRank(0, [call(opening, True), call("Put"), Variants([], [call(closing)])])])
        yield case(f"{closing} with no lock",
                   [OnRank(0, [Variants([], [call(opening)]), call(closing, True)])])
    yield case("Win_flush with no lock",
               [OnRank(0, [Variants([], [lock]), call("Win_flush", True), Variants([], [unlock])])])
    yield case("Put of integers to reals",
               fenced(OnRank(0, [call("Put", True, ttype=Either("MPI_FLOAT", "MPI_INT"))])))


def cases() -> Iterator[Case]:
    for source in (in_use, mismatched, one_sided):
        yield from source()
