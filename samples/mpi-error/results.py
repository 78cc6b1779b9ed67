# A worker's result is longer than the manager's buffer, and nothing catches the exception.
# mpi: openmpi
# status: nonzero
# expect-run: aborted error explained_by=mpi-error
from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
if comm.rank == 0:
    result = array("d", [0.0] * 8)
    # expect-next: mpi-error error ranks=0 evidence.room_bytes=64 evidence.sent_bytes=96
    comm.Recv(result, source=MPI.ANY_SOURCE)
else:
    comm.Send(array("d", [1.0] * 12), dest=0)
