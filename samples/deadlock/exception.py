# An exception on one rank takes it to MPI_Finalize, which mpi4py calls at exit.
#
# mpi: openmpi
# hpcdiag: --hang-timeout 0.3
# status: 124
# expect-run: deadlock error evidence.cause=early-finalize explained_by=aborted
# expect-run: aborted error ranks=1
from mpi4py import MPI

comm = MPI.COMM_WORLD
cells = 100 * (1 - comm.rank)
density = 5.0 / cells
comm.Barrier()
