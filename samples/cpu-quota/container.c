// Two threads in a container that pays for one CPU.
// mpi: none
// env: OMP_NUM_THREADS=2
// wrapper: {root}/samples/two-cores {root}/samples/cpu-quota/with-quota 1
// flags: -fopenmp
// exclusive: yes
// predict: cpu-quota
// allow: openmp-imbalance
#include "../compute.h"

int main(void) {
#pragma omp parallel for schedule(dynamic)  // expect: cpu-quota warning evidence.quota_cpus=1..1
  for (int block = 0; block < 100; block++) compute(0.01);
}
