# Busy lines and a rare one share each of mpi4py's call sites. Only the rare ones leak.
from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
other = comm.size - 1 - comm.rank
edge, ghost = array("d", [0] * 8), array("d", [0] * 8)


def post(tag):
    return comm.Isend(edge, dest=other, tag=tag)


for step in range(20):
    for stage in range(30):
        requests = [comm.Isend(edge, dest=other, tag=1), post(2)]
        if stage == 7:
            comm.Isend(edge, dest=other, tag=3)  # leaks directly
            comm.Recv(ghost, source=other, tag=3)
        if stage == 20:
            post(4)  # leaks through a wrapper
            comm.Recv(ghost, source=other, tag=4)
        comm.Recv(ghost, source=other, tag=1)
        comm.Recv(ghost, source=other, tag=2)
        MPI.Request.Waitall(requests)
        MPI.COMM_SELF.Dup().Free()
    MPI.COMM_SELF.Dup()  # leaks a communicator
