# The manager sizes its buffer from the message.
# mpi: openmpi
from array import array

from mpi4py import MPI

comm = MPI.COMM_WORLD
if comm.rank == 0:
    status = MPI.Status()
    comm.Probe(source=MPI.ANY_SOURCE, status=status)
    result = array("d", [0.0] * status.Get_count(MPI.DOUBLE))
    comm.Recv(result, source=status.source)
else:
    comm.Send(array("d", [1.0] * 12), dest=0)
