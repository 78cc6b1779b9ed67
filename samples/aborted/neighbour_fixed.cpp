// The ranks form a ring, so the last one has a neighbour too.
//
// mpi: mpich
#include <mpi.h>

#include <vector>

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  std::vector<int> counts(size);
  int count = 100 + rank;
  MPI_Allgather(&count, 1, MPI_INT, counts.data(), 1, MPI_INT, MPI_COMM_WORLD);
  int halo = counts.at((rank + 1) % size);
  MPI_Allreduce(MPI_IN_PLACE, &halo, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
}
