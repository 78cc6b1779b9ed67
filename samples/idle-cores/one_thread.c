// The launcher binds the rank to one core, so OpenMP makes teams of one thread.
// mpi: mpich
// ranks: 1
// launcher-args: -bind-to core
// env: OMP_NUM_THREADS
// wrapper: {root}/samples/two-cores
// flags: -fopenmp
// predict: idle-cores
#include <mpi.h>

#include "../compute.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
#pragma omp parallel for schedule(dynamic)  // expect: idle-cores warning evidence.threads=1
  for (int block = 0; block < 70; block++) compute(0.01);
  MPI_Finalize();
}
