// Cell counts are sent as integers, and received as floats.
#include <mpi.h>
#include <stdio.h>

enum { kCells = 4 };

int main(int argc, char** argv) {
  int rank;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  if (rank == 0) {
    const int counts[kCells] = {3, 1, 4, 1};
    MPI_Send(counts, kCells, MPI_INT, 1, 0, comm);
  } else {
    float counts[kCells];
    // expect-next: message-mismatch error ranks=1 evidence.senders=0 evidence.message=1
    MPI_Recv(counts, kCells, MPI_FLOAT, 0, 0, comm, MPI_STATUS_IGNORE);
    printf("%g particles in the first cell\n", (double)counts[0]);
  }
  MPI_Finalize();
  return 0;
}
