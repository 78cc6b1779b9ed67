// The cells that need refining all fall to the second thread. Sleeping stands in for their work.
// mpi: none
// env: OMP_NUM_THREADS=2 OMP_WAIT_POLICY=passive
// flags: -fopenmp
// predict: openmp-imbalance
#include <unistd.h>

int main(void) {
  for (int step = 0; step < 2; step++) {
    // expect-next: openmp-imbalance warning count=2 evidence.last_thread=1
#pragma omp parallel for schedule(static)
    for (int cell = 0; cell < 16; cell++) usleep(cell < 8 ? 1000 : 60000);
  }
}
