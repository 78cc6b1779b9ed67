// A front crosses the domain, and brings work to one rank after another. The totals are equal.
//
// mpi: openmpi
// predict: load-imbalance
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
    usleep(step % size == rank ? 70000 : 10000);  // Stands in for the chemistry.
    // expect-next: load-imbalance warning evidence.moving=true
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, comm);
  }
  MPI_Finalize();
  return 0;
}
