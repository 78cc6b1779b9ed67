"""usage: failing.py HOW. As failing.c, for Python."""
import ctypes
import sys
import threading

from mpi4py import MPI


def read_null():
    ctypes.string_at(8)  # at: null


def check(cells):
    raise ValueError(f"{cells} cells are too few")  # at: raise


how = sys.argv[1]
world = MPI.COMM_WORLD
world.Barrier()  # at: exit
if world.rank == 1:
    if how == "null":
        read_null()
    if how == "thread-null":
        thread = threading.Thread(target=read_null)
        thread.start()
        thread.join()
    if how == "exit":
        sys.exit("no input")
    if how == "thread-hook":
        threading.excepthook = lambda _: world.Abort(1)
        thread = threading.Thread(target=check, args=[0])
        thread.start()
        thread.join()
    if how == "hook":
        sys.excepthook = lambda *_: world.Abort(1)
    check(0)
world.Barrier()
