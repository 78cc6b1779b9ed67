// The receiver asks how many particles are coming.
#include <mpi.h>

int main(int argc, char** argv) {
  static double particles[1000];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm comm = MPI_COMM_WORLD;
  for (int count = 50; count <= 140; count += 30) {
    if (rank == 0) {
      MPI_Send(particles, count, MPI_DOUBLE, 1, 0, comm);
    } else {
      MPI_Status status;
      int coming;
      MPI_Probe(0, 0, comm, &status);
      MPI_Get_count(&status, MPI_DOUBLE, &coming);
      MPI_Recv(particles, coming, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(comm);
  }
  MPI_Finalize();
}
