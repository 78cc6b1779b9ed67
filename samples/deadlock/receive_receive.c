// Both ranks wait for the other's value before they send their own.
//
// mpi: mpich
// hpcdiag: --hang-timeout 0.3
// status: 124
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int theirs;
  // expect-next: deadlock error ranks=0-1 evidence.cause=receive-receive
  MPI_Recv(&theirs, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
