// The last rank sends to MPI_PROC_NULL.
#include <mpi.h>

int main(int argc, char** argv) {
  double edge[4] = {0};
  double halo[4];
  int rank;
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (rank > 0) MPI_Recv(halo, 4, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Send(edge, 4, MPI_DOUBLE, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
