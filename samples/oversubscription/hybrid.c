// Every rank's OpenMP team has a thread for every core.
// mpi: mpich
// env: OMP_NUM_THREADS
// wrapper: {root}/samples/two-cores
// flags: -fopenmp
// exclusive: yes
// predict: oversubscription
// allow: spinning-waiters openmp-imbalance
#include <mpi.h>
#include <stdlib.h>

#include "../compute.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const int steps = argc > 1 ? atoi(argv[1]) : 80;
  for (int step = 0; step < steps; step++) {
#pragma omp parallel for  // expect: oversubscription warning
    for (int block = 0; block < 4; block++) compute(0.001);
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
