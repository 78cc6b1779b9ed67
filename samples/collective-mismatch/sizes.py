# Rank 0 gathers an equal share from each rank, but the last rank's share is shorter.
# mpi: openmpi
from array import array

from mpi4py import MPI

CELLS = 11

comm = MPI.COMM_WORLD
share = -(-CELLS // comm.size)
own = array("d", range(CELLS)[comm.rank * share:][:share])
counts = [share] * comm.size
field = array("d", [0] * sum(counts))
comm.Gatherv(own, [field, counts], root=0)  # expect: collective-mismatch error evidence.number=1
