// Each row has its own buffer until its send is complete.
//
// hpcdiag: --verify
#include <mpi.h>

enum { ROWS = 3, WIDTH = 2000 };

int main(int argc, char** argv) {
  static double rows[ROWS][WIDTH];
  MPI_Request sends[ROWS];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int r = 0; r < ROWS; ++r) {
    if (rank == 0) {
      for (int i = 0; i < WIDTH; ++i) rows[r][i] = r + i;
      MPI_Isend(rows[r], WIDTH, MPI_DOUBLE, 1, r, MPI_COMM_WORLD, &sends[r]);
    } else {
      MPI_Recv(rows[r], WIDTH, MPI_DOUBLE, 0, r, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  if (rank == 0) MPI_Waitall(ROWS, sends, MPI_STATUSES_IGNORE);
  MPI_Finalize();
  return 0;
}
