// One of two busy callers leaks once, long after the last stack was taken.
#include <mpi.h>

static int value;

__attribute__((noinline)) static void post(MPI_Request* request) {
  MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, request);
  ++value;
}

int main(int argc, char** argv) {
  MPI_Request first, second;
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 20000; ++step) {
    post(&first);
    post(&second);
    if (step != 15000) MPI_Wait(&first, MPI_STATUS_IGNORE);
    MPI_Wait(&second, MPI_STATUS_IGNORE);
  }
  return MPI_Finalize();
}
