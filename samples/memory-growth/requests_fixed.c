// Each receive is completed.
//
// hpcdiag: --heap
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  double in = 0, out = 1;
  for (int step = 0; step < 100; ++step) {
    for (int face = 0; face < 100; ++face) {
      MPI_Request request;
      MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);
      MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
