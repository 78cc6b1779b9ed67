# The leaking halo exchange, through mpi4py: dropping a Request object does not complete it.
from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
left, right = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
edge, ghost = array("d", [comm.rank] * 64), array("d", [0] * 64)

for step in range(50):
    received = comm.Irecv(ghost, source=right, tag=7)
    sent = comm.Isend(edge, dest=left, tag=7)  # expect: request-leak error count=100 ranks=0-1
    received.Wait()
    comm.Barrier()
