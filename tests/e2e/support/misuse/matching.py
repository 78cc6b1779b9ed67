"""Cases in which ranks disagree: collective-mismatch, message-mismatch and message-race."""

from typing import Iterator

from .calls import (BLOCKING_COLLECTIVES, COLLECTIVES, RECEIVES, SENDS, call, collective,
                    communicator_for, nonblocking, on_its_communicator, operation, receive, send,
                    takes, with_file, with_window)
from .model import Body, Case, Either, OnRank, Pick, Repeat, Value, Variants

AS_REALS: dict[str, Value] = {"sbuf": "stack_float", "rbuf": "stack_float_out", "type": "MPI_FLOAT"}


def on_rank_1(wrong: Value, right: Value) -> Either:
    return Either(Pick("rank", 1, wrong, right), right)


def disagreements(name: str) -> Iterator[tuple[str, Body]]:
    this = collective(name, True)
    other = collective("Allreduce" if "arrier" in name else "Barrier", True,
                       comm=communicator_for(name))
    yield "order", [OnRank(0, [*this, *other]), OnRank(1, [Variants([*other, *this],
                                                                    [*this, *other])])]
    yield "skipped by one rank", [OnRank(0, this), OnRank(1, [Variants([], this)])]
    if takes(name, "root"):
        yield "root", collective(name, True, root=on_rank_1(1, 0))
    if takes(name, "op"):
        yield "op", collective(name, True, op=on_rank_1("MPI_MAX", "MPI_SUM"))
    if takes(name, "type"):
        yield "count", collective(name, True, count=on_rank_1(2, 4),
                                  counts=on_rank_1("fewer", "counts"))
        yield "type", [OnRank(0, this),
                       OnRank(1, [Variants(collective(name, True, **AS_REALS), this)])]
    if communicator_for(name) == "MPI_COMM_WORLD":
        yield "communicator", [call("Comm_dup"),
                               *collective(name, True, comm=on_rank_1("comm", "MPI_COMM_WORLD")),
                               call("Comm_free")]
    if name in BLOCKING_COLLECTIVES:
        yield "against its nonblocking form", [
            OnRank(0, this), OnRank(1, [Variants(collective(nonblocking(name), True), this)])]
    if takes(name, "op") and not name.endswith("_init"):
        late = on_rank_1(Pick("step", 150, "MPI_MAX", "MPI_SUM"), "MPI_SUM")
        yield "op in one step of many", [Repeat(300, collective(name, True, op=late))]


def collectives() -> Iterator[Case]:
    rule = "collective-mismatch"
    for name in COLLECTIVES:
        for fault, body in disagreements(name):
            yield Case(rule, f"{name} {fault}", on_its_communicator(name, body))
    for name in ("File_write_all", "File_sync"):
        made: Body = [call(name, True)]
        yield Case(rule, f"{name} skipped by one rank",
                   with_file([OnRank(0, made), OnRank(1, [Variants([], made)])]))
    fence: Body = [call("Win_fence", True)]
    yield Case(rule, "Win_fence skipped by one rank",
               with_window([OnRank(0, fence), OnRank(1, [Variants([], fence)])]))
    duplicate: Body = [call("Comm_dup", True)]
    yield Case(rule, "Comm_dup against Comm_split",
               [OnRank(0, duplicate), OnRank(1, [Variants([call("Comm_split", True)], duplicate)]),
                call("Comm_free")])


def messages() -> Iterator[Case]:
    rule = "message-mismatch"
    for sender in SENDS:
        for receiver in RECEIVES:
            pair = f"{sender} to {receiver}"
            as_integers = receive(receiver, True)
            yield Case(rule, f"{pair} integers as reals", [
                send(sender, True), Variants([receive(receiver, True, **AS_REALS)], [as_integers])])
            yield Case(rule, f"{pair} doubles as integers", [
                send(sender, True, sbuf="stack_double", stype="MPI_DOUBLE"),
                receive(receiver, True, rcount=16, rbuf=Either("stack_int_out", "stack_double_out"),
                        rtype=Either("MPI_INT", "MPI_DOUBLE"))])
            yield Case(rule, f"{pair} vector of reals as integers", [
                call("Type_vector", type=Either("MPI_FLOAT", "MPI_INT")), call("Type_commit"),
                send(sender, True, sbuf=Either("stack_float", "stack_int"), scount=1,
                     stype="dtype"),
                as_integers, call("Type_free")])
            yield Case(rule, f"{pair} struct in another order", [
                call("Type_create_struct", count=2, types=on_rank_1("float_int", "int_float")),
                call("Type_commit"),
                send(sender, True, sbuf="bytes", stype="dtype"),
                receive(receiver, True, rbuf="bytes", rtype="dtype"), call("Type_free")])
    for receiver in RECEIVES:
        yield Case(rule, f"{receiver} from any rank with any tag", [
            Variants([send("Send", True, **AS_REALS)], [send("Send")]),
            receive(receiver, True, source="MPI_ANY_SOURCE", rtag="MPI_ANY_TAG")])
        late = Either(Pick("step", 150, "MPI_FLOAT", "MPI_INT"), "MPI_INT")
        yield Case(rule, f"{receiver} of one message of many", [
            Repeat(300, [send("Send", True, sbuf="bytes", stype=late), receive(receiver, True)])])


def races() -> Iterator[Case]:
    rule = "message-race"
    to_root = operation("Send", dest=0)
    workers: Body = [OnRank(1, to_root), OnRank(2, to_root)]
    for name in RECEIVES:
        def take(source: Value, blamed: bool = False, name: str = name) -> Body:
            return operation(name, blamed, source=source, dest="MPI_PROC_NULL")

        yield Case(rule, f"{name} from any rank, then from one", [
            OnRank(0, [*take(Either("MPI_ANY_SOURCE", 1), True), *take(2)]), *workers], ranks=3)
        gather = OnRank(0, [*take("MPI_ANY_SOURCE", True), *take("MPI_ANY_SOURCE", True)])
        yield Case(rule, f"{name} from any rank in two phases", [
            gather, *workers, Variants([], [call("Barrier")]),
            OnRank(0, [Repeat(2, operation(name, True, source="MPI_ANY_SOURCE", rcount=8,
                                           dest="MPI_PROC_NULL"))]),
            *(OnRank(rank, operation("Send", dest=0, scount=2)) for rank in (1, 2))], ranks=3)


def cases() -> Iterator[Case]:
    for source in (collectives, messages, races):
        yield from source()
