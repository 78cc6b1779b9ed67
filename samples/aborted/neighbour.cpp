// The last rank looks up a neighbour that it does not have.
//
// mpi: mpich
// status: nonzero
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
  int halo = counts.at(rank + 1);  // expect: aborted error ranks=1 evidence.cause=exception
  MPI_Allreduce(MPI_IN_PLACE, &halo, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
  MPI_Finalize();
}
