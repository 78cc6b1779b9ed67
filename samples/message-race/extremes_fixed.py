# The least and the greatest values have a tag each.
#
# mpi: openmpi
# ranks: 3
from array import array

from mpi4py import MPI

LEAST, GREATEST = 0, 1

comm = MPI.COMM_WORLD
least, greatest = array("d", [comm.rank]), array("d", [10 * comm.rank])
if comm.rank == 0:
    for _ in range(comm.size - 1):
        comm.Recv(least, source=MPI.ANY_SOURCE, tag=LEAST)
    for _ in range(comm.size - 1):
        comm.Recv(greatest, source=MPI.ANY_SOURCE, tag=GREATEST)
else:
    comm.Send(least, dest=0, tag=LEAST)
    comm.Send(greatest, dest=0, tag=GREATEST)
