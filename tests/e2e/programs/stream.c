// Rank 0 sends argv[1] messages, each inside a region, and their sizes tell them apart.
#include <hpcdiag.h>
#include <mpi.h>
#include <stdlib.h>

enum { kSizes = 199 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  char bytes[kSizes] = {0};
  for (int step = 0; step < atoi(argv[1]); ++step) {
    const int size = 1 + step % kSizes;
    if (rank == 0) {
      hpcdiag_region_begin("step \"</script>");
      MPI_Send(bytes, size, MPI_CHAR, 1, step % 2, MPI_COMM_WORLD);
      hpcdiag_region_end("step \"</script>");
    } else {
      MPI_Recv(bytes, size, MPI_CHAR, MPI_ANY_SOURCE, step % 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
