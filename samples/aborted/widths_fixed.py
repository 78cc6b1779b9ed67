# A rank without cells contributes no width.
#
# mpi: openmpi
from mpi4py import MPI

comm = MPI.COMM_WORLD
cells = comm.scatter([[1, 2, 3], []])
length = 6.0
width = length / len(cells) if cells else 0.0
comm.allreduce(width, op=MPI.MAX)
