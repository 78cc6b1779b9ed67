// Rank 0 sends rank 1 a message in each way, whose tag is also its size, on a communicator that
// has the ranks in reverse.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  char buffer[3][16] = {{0}};
  int rank, done = 0;
  MPI_Comm reverse;
  MPI_Request requests[2];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reverse);
  if (rank == 0) {
    for (int tag = 1; tag <= 3; ++tag) MPI_Send(buffer[0], tag, MPI_CHAR, 0, tag, reverse);
    MPI_Send_init(buffer[0], 4, MPI_CHAR, 0, 4, reverse, &requests[0]);
    MPI_Barrier(reverse);
    usleep(20000);
    MPI_Start(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Request_free(&requests[0]);
  } else {
    MPI_Recv(buffer[0], 16, MPI_CHAR, MPI_ANY_SOURCE, MPI_ANY_TAG, reverse, MPI_STATUS_IGNORE);
    MPI_Irecv(buffer[1], 2, MPI_CHAR, 1, 2, reverse, &requests[0]);
    MPI_Irecv(buffer[2], 16, MPI_CHAR, 1, MPI_ANY_TAG, reverse, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Irecv(buffer[0], 4, MPI_CHAR, 1, 4, reverse, &requests[0]);
    MPI_Barrier(reverse);
    while (!done) MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
  }
  MPI_Comm_free(&reverse);
  MPI_Finalize();
  return 0;
}
