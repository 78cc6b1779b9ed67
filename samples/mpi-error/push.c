// Particles move from rank 0 to rank 1, in greater numbers than the receiver has planned for.
// status: nonzero
#include <mpi.h>

int main(int argc, char** argv) {
  static double particles[1000];
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm comm = MPI_COMM_WORLD;
  for (int count = 50; count <= 140; count += 30) {
    if (rank == 0) {
      // The message grows with each step.
      MPI_Send(particles, count, MPI_DOUBLE, 1, 0, comm);
    } else {
      // expect-next: mpi-error error ranks=1 evidence.room_bytes=800 evidence.sent_bytes=880
      MPI_Recv(particles, 100, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(comm);
  }
  MPI_Finalize();
}
