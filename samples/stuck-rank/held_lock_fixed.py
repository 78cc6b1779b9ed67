# The lock is released on every path.
#
# mpi: openmpi
import threading

from mpi4py import MPI

comm = MPI.COMM_WORLD
lock = threading.Lock()
totals = []


def record(cells):
    with lock:
        if cells:
            totals.append(sum(cells))


for step in range(8):
    record([] if comm.rank == 1 and step == 4 else [1.0, 2.0])
    comm.Barrier()
