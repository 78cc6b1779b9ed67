// fill RANK MB [SECONDS]: that rank, or each if it is -1, fills so much, and the others 20 MB.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int chosen = atoi(argv[1]);
  const size_t megabytes = chosen < 0 || chosen == rank ? atoi(argv[2]) : 20;
  char* volatile field = malloc(megabytes << 20);
  MPI_Barrier(MPI_COMM_WORLD);
  for (size_t row = 0; row < megabytes; row++) {
    memset(field + (row << 20), 1, 1 << 20);
    usleep(2000);
  }
  if (argc > 3) sleep(atoi(argv[3]));
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
