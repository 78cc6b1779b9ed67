// A rank that cannot use its input finalizes alone.
// expect-run: collective-mismatch error
// mpi: mpich
// hpcdiag: --hang-timeout 0.3
// status: 124
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int failed = rank == 1;
  if (failed) return MPI_Finalize();
  double energy = rank;
  // expect-next: deadlock error evidence.cause=early-finalize
  MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
