// The send and the receive proceed together.
//
// hpcdiag: --hang-timeout 0.3
#include <mpi.h>

enum { kCells = 1 << 17 };
static double edge[kCells], ghost[kCells];

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int other = 1 - rank;
  MPI_Sendrecv(edge, kCells, MPI_DOUBLE, other, 0, ghost, kCells, MPI_DOUBLE, other, 0,
               MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return 0;
}
