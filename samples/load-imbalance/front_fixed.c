// Cells are dealt out in turn, so every rank has a part of the front.
//
// mpi: openmpi
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  int rank, size;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  double residual = 0;
  for (int step = 0; step < 6; ++step) {
    usleep(10000 + 60000 / size);  // Stands in for the chemistry.
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, comm);
  }
  MPI_Finalize();
  return 0;
}
