// The edge is sent first, so both ranks compute at once.
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  double residual = 0;
  double edge = 0;
  for (int step = 0; step < 5; ++step) {
    if (rank == 0) {
      MPI_Send(&edge, 1, MPI_DOUBLE, 1, 0, comm);
      usleep(40000);  // Stands in for the interior.
    } else {
      MPI_Recv(&edge, 1, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE);
      usleep(40000);  // Stands in for the interior.
    }
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, comm);
  }
  MPI_Finalize();
  return 0;
}
