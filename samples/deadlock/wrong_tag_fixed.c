// Both sides use one tag.
//
// mpi: openmpi
// hpcdiag: --hang-timeout 0.3
#include <mpi.h>

enum { kPressure = 7 };

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double value = 1;
  if (rank == 0) {
    MPI_Send(&value, 1, MPI_DOUBLE, 1, kPressure, MPI_COMM_WORLD);
  } else {
    MPI_Recv(&value, 1, MPI_DOUBLE, 0, kPressure, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
