# The ranks agree on whether the step failed.
#
# mpi: openmpi
# hpcdiag: --hang-timeout 0.3
from mpi4py import MPI

comm = MPI.COMM_WORLD
cells = 100 * (1 - comm.rank)
if not comm.allreduce(cells == 0, op=MPI.LOR):
    density = 5.0 / cells
    comm.Barrier()
