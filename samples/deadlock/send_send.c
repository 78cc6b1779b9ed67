// Both ranks send before they receive, and the messages are too large to be buffered.
//
// hpcdiag: --hang-timeout 0.3
// status: 124
#include <mpi.h>

enum { kCells = 1 << 17 };
static double edge[kCells], ghost[kCells];

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int other = 1 - rank;
  // expect-next: deadlock error ranks=0-1 evidence.cause=send-send evidence.cycle_length=2
  MPI_Send(edge, kCells, MPI_DOUBLE, other, 0, MPI_COMM_WORLD);
  MPI_Recv(ghost, kCells, MPI_DOUBLE, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
