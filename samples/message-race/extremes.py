# Each rank sends its least value and then its greatest, and rank 0 cannot tell them apart.
#
# mpi: openmpi
# ranks: 3
from array import array

from mpi4py import MPI

LEAST = GREATEST = 0

comm = MPI.COMM_WORLD
least, greatest = array("d", [comm.rank]), array("d", [10 * comm.rank])
if comm.rank == 0:
    for _ in range(comm.size - 1):
        # expect-next: message-race warning ranks=0 evidence.cause=other-data
        comm.Recv(least, source=MPI.ANY_SOURCE, tag=LEAST)
    for _ in range(comm.size - 1):
        comm.Recv(greatest, source=MPI.ANY_SOURCE, tag=GREATEST)
else:
    comm.Send(least, dest=0, tag=LEAST)
    comm.Send(greatest, dest=0, tag=GREATEST)
