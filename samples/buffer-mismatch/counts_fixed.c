// The root sends one element of its array to each rank.
//
// hpcdiag: --verify
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int ranks, own[8];
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int* sizes = calloc(ranks, sizeof *sizes);
  MPI_Scatter(sizes, 1, MPI_INT, own, 1, MPI_INT, 0, MPI_COMM_WORLD);
  free(sizes);
  MPI_Finalize();
  return 0;
}
