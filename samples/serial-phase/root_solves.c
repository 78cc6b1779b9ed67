// Rank 0 solves every block, and the others wait for the answer.
// mpi: mpich
// launcher-args: -bind-to core
// wrapper: {root}/samples/two-cores
// exclusive: yes
// predict: serial-phase
#include <mpi.h>

#include "../compute.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double solution = 0;
  for (int block = 0; block < 60 && rank == 0; block++) compute(0.01);
  // expect-next: serial-phase warning evidence.working_rank=0
  MPI_Bcast(&solution, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
