// The receive names another tag than the send.
//
// mpi: openmpi
// allow: unmatched-message
// hpcdiag: --hang-timeout 0.3
// status: 124
#include <mpi.h>

enum { kPressure = 7, kVelocity = 8 };

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double value = 1;
  if (rank == 0) {
    MPI_Send(&value, 1, MPI_DOUBLE, 1, kPressure, MPI_COMM_WORLD);
  } else {
    // expect-next: deadlock error evidence.cause=tag-mismatch evidence.sent.tag=7
    MPI_Recv(&value, 1, MPI_DOUBLE, 0, kVelocity, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
