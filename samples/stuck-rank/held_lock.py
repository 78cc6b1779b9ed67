# An early return leaves a lock held on one rank. The alarm stands for a time limit.
#
# mpi: openmpi
# status: any
import signal
import threading

from mpi4py import MPI

comm = MPI.COMM_WORLD
lock = threading.Lock()
totals = []


def record(cells):
    lock.acquire()  # expect: stuck-rank warning ranks=1 evidence.cause=lock
    if not cells:
        return
    totals.append(sum(cells))
    lock.release()


comm.Barrier()
signal.alarm(2)
for step in range(8):
    record([] if comm.rank == 1 and step == 4 else [1.0, 2.0])
    comm.Barrier()
