// Only the rank that prints takes part in a barrier, so the ranks' collectives differ.
// expect-run: collective-mismatch error
// mpi: openmpi
// ranks: 3
// hpcdiag: --hang-timeout 0.3
// status: 124
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double energy = rank;
  // expect-next: deadlock error evidence.cause=collective-order evidence.stuck_ranks=0-2
  if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &energy, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
