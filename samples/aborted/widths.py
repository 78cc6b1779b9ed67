# A rank without cells divides by their number.
#
# mpi: openmpi
# hpcdiag: --hang-timeout 0.5
# status: 124
# expect-run: deadlock error explained_by=aborted
from mpi4py import MPI

comm = MPI.COMM_WORLD
cells = comm.scatter([[1, 2, 3], []])
length = 6.0
width = length / len(cells)  # expect: aborted error ranks=1 evidence.exception=ZeroDivisionError
comm.allreduce(width, op=MPI.MAX)
