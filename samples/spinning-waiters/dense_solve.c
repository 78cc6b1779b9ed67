// Rank 0 takes every core for a solve, while the other ranks spin in MPI_Bcast.
// launcher-args[openmpi]: --bind-to none
// env: OMPI_MCA_mpi_yield_when_idle=0
// wrapper: {root}/samples/two-cores
// flags: -fopenmp
// exclusive: yes
// predict: spinning-waiters
#include <mpi.h>
#include <omp.h>

#include "../compute.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double row = rank, matrix[1024], solution = 0;
  MPI_Gather(&row, 1, MPI_DOUBLE, matrix, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  if (rank == 0) {
    omp_set_num_threads(2);
#pragma omp parallel for schedule(dynamic)
    for (int block = 0; block < 100; block++) compute(0.01);
  }
  // expect-next: spinning-waiters warning evidence.waiters=mpi
  MPI_Bcast(&solution, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
