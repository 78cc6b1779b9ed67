// The path that a converged solve takes returns from main without MPI_Finalize.
//
// ranks: 1
// status: any
// expect-run: missing-finalize error ranks=0
#include <mpi.h>

int main(int argc, char** argv) {
  double residual = 1;
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 100; ++step) {
    residual /= 2;
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (residual < 1e-6) return 0;
  }
  MPI_Finalize();
  return 0;
}
