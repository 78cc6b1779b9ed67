// The reduction alone keeps the ranks in step.
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  double residual = 0;
  const int steps = argc > 1 ? atoi(argv[1]) : 20;
  for (int step = 0; step < steps; ++step) {
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, comm);
  }
  MPI_Finalize();
  return 0;
}
