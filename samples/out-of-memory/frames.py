# Every frame is kept, though only their total is needed.
# ranks: 1
# wrapper: prlimit --data=1000000000
# status: nonzero
# expect-run: aborted explained_by=out-of-memory
from mpi4py import MPI

frames = []
for step in range(100):
    frames.append(bytes(50_000_000))  # expect: out-of-memory error evidence.limit=ulimit-d
print(MPI.COMM_WORLD.allreduce(sum(frame[0] for frame in frames)))
