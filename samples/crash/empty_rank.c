// With more ranks than blocks, the last rank has no cells, and reads the first of them anyway.
//
// status: nonzero
#include <mpi.h>
#include <stdlib.h>

static double smallest(const double* widths, int count) {
  double least = widths[0];  // expect: crash error ranks=1 evidence.signal=SIGSEGV
  for (int cell = 1; cell < count; ++cell) least = widths[cell] < least ? widths[cell] : least;
  return least;
}

int main(int argc, char** argv) {
  int rank, blocks = argc;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Bcast(&blocks, 1, MPI_INT, 0, MPI_COMM_WORLD);
  const int count = rank < blocks ? 1000 : 0;
  double* volatile widths = count > 0 ? calloc(count, sizeof(double)) : NULL;
  double least = smallest(widths, count);
  MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
  free(widths);
  MPI_Finalize();
  return 0;
}
