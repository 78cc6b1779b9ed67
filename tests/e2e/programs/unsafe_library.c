// An exchange that relies on buffering: a library, or with -DCALLER a program that calls it.
#include <mpi.h>

void exchange(void);

#ifdef CALLER
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  exchange();
  return MPI_Finalize();
}
#else
void exchange(void) {
  int rank, value = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Send(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
  MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
#endif
