// Nested regions with known sleeps, MPI waits and leaks. Rank 1 keeps rank 0 waiting.
#include <hpcdiag.h>
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

void* volatile kept;

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 10; ++step) {
    hpcdiag_region_begin("step");
    hpcdiag_region_begin("<b>work</b>\033[31m");
    if (rank == 1) usleep(10000);
    kept = malloc(1000);  // bytes
    hpcdiag_region_end("<b>work</b>\033[31m");

    hpcdiag_region_begin("exchange");
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_INT, &type);  // handles
    MPI_Request request;
    MPI_Isend(&step, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);  // requests
    MPI_Barrier(MPI_COMM_WORLD);
    hpcdiag_region_end("exchange");
    hpcdiag_region_end("step");
  }
  return MPI_Finalize();
}
