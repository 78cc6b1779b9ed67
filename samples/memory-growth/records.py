# Each step adds small records to a log, beside a line that makes far more and keeps none.
#
# mpi: openmpi
# ranks: 1
# hpcdiag: --heap
import time

from mpi4py import MPI

log = {}

for step in range(100):
    parts = [bytes(300) for _ in range(3000)]
    # expect-next: memory-growth warning evidence.owner=application
    log[step] = [bytes(300) for _ in range(300)]
    MPI.COMM_WORLD.allreduce(len(parts))
    del parts
    time.sleep(0.008)
