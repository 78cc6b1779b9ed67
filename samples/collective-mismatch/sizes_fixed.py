# Rank 0 first asks how long the share of each rank is.
# mpi: openmpi
from array import array

from mpi4py import MPI

CELLS = 11

comm = MPI.COMM_WORLD
share = -(-CELLS // comm.size)
own = array("d", range(CELLS)[comm.rank * share:][:share])
counts = comm.allgather(len(own))
field = array("d", [0] * sum(counts))
comm.Gatherv(own, [field, counts], root=0)
