// Prints the nanoseconds that an empty parallel region takes, in the best of many batches.
#include <omp.h>
#include <stdio.h>

int main(void) {
  enum { kBatches = 40, kRegions = 2000 };
  double best = 1;
  for (int batch = 0; batch < kBatches; batch++) {
    const double start = omp_get_wtime();
    for (int region = 0; region < kRegions; region++) {
#pragma omp parallel
      __asm__ volatile("");
    }
    const double seconds = (omp_get_wtime() - start) / kRegions;
    if (seconds < best) best = seconds;
  }
  printf("%f\n", best * 1e9);
}
