# Each frame is added to the total, and dropped.
# ranks: 1
# wrapper: prlimit --data=1000000000
from mpi4py import MPI

total = 0
for step in range(100):
    total += bytes(50_000_000)[0]
print(MPI.COMM_WORLD.allreduce(total))
