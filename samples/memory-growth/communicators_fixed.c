// Each communicator is freed.
//
// hpcdiag: --heap=exact
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 100; ++step) {
    for (int solve = 0; solve < 15; ++solve) {
      MPI_Comm comm;
      MPI_Comm_dup(MPI_COMM_SELF, &comm);
      MPI_Comm_free(&comm);
    }
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
