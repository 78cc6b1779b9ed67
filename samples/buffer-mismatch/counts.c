// The count of a scatter is for each rank, but this one is the length of the root's whole array.
//
// hpcdiag: --verify
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  int ranks, own[8];
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  int* sizes = calloc(ranks, sizeof *sizes);
  // expect-next: buffer-mismatch error ranks=0 evidence.room_bytes=8 evidence.needed_bytes=16
  MPI_Scatter(sizes, ranks, MPI_INT, own, ranks, MPI_INT, 0, MPI_COMM_WORLD);
  free(sizes);
  MPI_Finalize();
  return 0;
}
