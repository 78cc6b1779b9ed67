// One communicator, made at start-up and never freed: untidy, but it cannot grow.
#include <mpi.h>

int main(int argc, char** argv) {
  MPI_Comm solver;
  double residual = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_dup(MPI_COMM_WORLD, &solver);  // expect: handle-leak note count=2
  for (int step = 0; step < 20; ++step) {
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, solver);
  }
  MPI_Finalize();
  return 0;
}
