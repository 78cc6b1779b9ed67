# The log holds the last two steps.
#
# mpi: openmpi
# ranks: 1
# hpcdiag: --heap
import time

from mpi4py import MPI

log = {}

for step in range(100):
    parts = [bytes(300) for _ in range(3000)]
    log[step % 2] = [bytes(300) for _ in range(300)]
    MPI.COMM_WORLD.allreduce(len(parts))
    del parts
    time.sleep(0.008)
