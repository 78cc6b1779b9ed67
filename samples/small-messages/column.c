// A column of a row-major grid is sent one cell at a time.
//
// predict: small-messages
// predict-args: 1500
#include <mpi.h>
#include <stdlib.h>

enum { kRows = 1000, kColumns = 4 };

static double grid[kRows][kColumns];

int main(int argc, char** argv) {
  int rank;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  const int steps = argc > 1 ? atoi(argv[1]) : 4;
  for (int step = 0; step < steps; ++step) {
    for (int row = 0; row < kRows; ++row) {
      if (rank == 0) {
        // expect-next: small-messages ranks=0 count=4000
        MPI_Send(&grid[row][kColumns - 1], 1, MPI_DOUBLE, 1, 0, comm);
      } else {
        MPI_Recv(&grid[row][0], 1, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE);
      }
    }
    MPI_Barrier(comm);
  }
  MPI_Finalize();
  return 0;
}
