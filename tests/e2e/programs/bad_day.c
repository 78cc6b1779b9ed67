// Does a known amount of MPI work and then ends in the way its argument names.
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char** argv) {
  const char* ending = argc > 1 ? argv[1] : "well";
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 5; ++step) {
    int sum = 0;
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  fputs("ready\n", stdout);  // one write even where MPI turns buffering off
  fflush(stdout);

  if (strcmp(ending, "leak") == 0) {
    int copy = 0;
    MPI_Request leaked;
    MPI_Isend(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, &leaked);
    MPI_Recv(&copy, 1, MPI_INT, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  } else if (strcmp(ending, "keep-type") == 0) {
    MPI_Datatype kept;
    MPI_Type_contiguous(3, MPI_INT, &kept);
  } else if (strcmp(ending, "well") != 0) {
    if (rank == 0 && strcmp(ending, "sigkill") == 0) raise(SIGKILL);
    if (rank == 0 && strcmp(ending, "segfault") == 0) raise(SIGSEGV);
    if (rank == 0 && strcmp(ending, "abort") == 0) MPI_Abort(MPI_COMM_WORLD, 7);
    for (;;) pause();
  }
  MPI_Finalize();
  return 0;
}
