// The solver has a limit, and the ranks agree on whether it was reached.
//
// mpi: mpich
#include <math.h>
#include <mpi.h>

static int solves(double residual) {
  volatile double left = residual;
  for (int sweep = 0; sweep < 1000 && !(left < 1e-6); ++sweep) left *= 0.5;
  return left < 1e-6;
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0, solved = 1; step < 8 && solved; ++step) {
    solved = solves(rank == 1 && step == 5 ? NAN : 1);
    MPI_Allreduce(MPI_IN_PLACE, &solved, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  }
  MPI_Finalize();
  return 0;
}
