// A datatype describes the column, which goes as one message.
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
  MPI_Datatype column;
  MPI_Type_vector(kRows, 1, kColumns, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  for (int step = 0; step < steps; ++step) {
    if (rank == 0) {
      MPI_Send(&grid[0][kColumns - 1], 1, column, 1, 0, comm);
    } else {
      MPI_Recv(&grid[0][0], 1, column, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(comm);
  }
  MPI_Type_free(&column);
  MPI_Finalize();
  return 0;
}
