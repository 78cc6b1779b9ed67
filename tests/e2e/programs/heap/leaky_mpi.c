// Stands in for an MPI library with a leak of its own.
#include <mpi.h>
#include <stdlib.h>

static void* volatile schedule;

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
#ifndef FIXED
  schedule = malloc(50000);
#endif
  return PMPI_Allreduce(in, out, count, type, op, comm);
}
