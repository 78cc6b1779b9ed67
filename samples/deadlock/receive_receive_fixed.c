// The receive is posted first, and waited for after the send.
//
// mpi: mpich
// hpcdiag: --hang-timeout 0.3
#include <mpi.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  int theirs;
  MPI_Request received;
  MPI_Irecv(&theirs, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &received);
  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&received, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
