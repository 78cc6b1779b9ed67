// The displacement is given in bytes, but the window counts in doubles.
//
// status: any
#include <mpi.h>

int main(int argc, char** argv) {
  int rank, ranks;
  double* bins;
  MPI_Win win;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  MPI_Win_allocate(ranks * sizeof(double), sizeof(double), MPI_INFO_NULL, comm, &bins, &win);
  const double total = rank + 0.5;
  MPI_Win_fence(0, win);
  // expect-next: rma-misuse error ranks=1 evidence.cause=outside-window evidence.byte=72
  MPI_Put(&total, 1, MPI_DOUBLE, 0, rank * sizeof(double), 1, MPI_DOUBLE, win);
  MPI_Win_fence(0, win);
  MPI_Win_free(&win);
  MPI_Finalize();
  return 0;
}
