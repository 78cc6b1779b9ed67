// Threads take cells as they come free.
// mpi: none
// env: OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive
// flags: -fopenmp
#include <unistd.h>

int main(void) {
  for (int step = 0; step < 2; step++) {
#pragma omp parallel for schedule(dynamic)
    for (int cell = 0; cell < 16; cell++) usleep(cell < 8 ? 1000 : 60000);
  }
}
