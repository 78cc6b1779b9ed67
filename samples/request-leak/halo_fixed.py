# The halo exchange waits for its sends, and so needs no barrier.
from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
left, right = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
edge, ghost = array("d", [comm.rank] * 64), array("d", [0] * 64)

for step in range(50):
    received = comm.Irecv(ghost, source=right, tag=7)
    sent = comm.Isend(edge, dest=left, tag=7)
    received.Wait()
    sent.Wait()
