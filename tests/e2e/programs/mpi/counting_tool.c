// Another PMPI tool.
#include <mpi.h>
#include <stdio.h>

static int waits;

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  ++waits;
  return PMPI_Wait(request, status);
}

int MPI_Finalize(void) {
  printf("the tool saw %d waits\n", waits);
  return PMPI_Finalize();
}
