// Each rank solves its share.
// mpi: mpich
// launcher-args: -bind-to core
// wrapper: {root}/samples/two-cores
// exclusive: yes
#include <mpi.h>

#include "../compute.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, size;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  double solution = 0;
  for (int block = rank; block < 60; block += size) compute(0.01);
  MPI_Allreduce(MPI_IN_PLACE, &solution, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
}
