// Each rank passes its edge to the right, even the last, which has no neighbour there.
// status: nonzero
// expect-run: mpi-error error explained_by=invalid-argument
#include <mpi.h>

int main(int argc, char** argv) {
  double edge[4] = {0};
  double halo[4];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank > 0) MPI_Recv(halo, 4, MPI_DOUBLE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  // expect-next: invalid-argument error ranks=1 evidence.parameter=dest
  MPI_Send(edge, 4, MPI_DOUBLE, rank + 1, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
