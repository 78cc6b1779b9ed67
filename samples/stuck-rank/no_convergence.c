// One rank's residual becomes NaN, and its solver never ends. The alarm stands for a time limit.
//
// mpi: mpich
// status: any
#include <math.h>
#include <mpi.h>
#include <unistd.h>

static double solve(double residual) {
  volatile double left = residual;
  while (!(left < 1e-6)) left *= 0.5;  // expect: stuck-rank warning ranks=1 evidence.cause=loop
  return left;
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  alarm(2);
  for (int step = 0; step < 8; ++step) {
    double error = solve(rank == 1 && step == 5 ? NAN : 1);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
