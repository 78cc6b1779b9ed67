// Computes 30 calls deep, and prints the seconds of its fastest batch, which spans several samples.
#include <stdint.h>
#include <stdio.h>
#include <time.h>

static volatile uint64_t sink;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

__attribute__((noinline)) static void descend(int depth) {
  uint64_t state = sink;
  if (depth > 0) descend(depth - 1);
  for (int step = 0; depth == 0 && step < 60000000; ++step) state = state * state + 1;
  sink = state;
}

int main(void) {
  double fastest = 1e9;
  for (int batch = 0; batch < 12; ++batch) {
    const double start = now();
    descend(30);
    const double seconds = now() - start;
    if (seconds < fastest) fastest = seconds;
  }
  printf("%.6f\n", fastest);
  return 0;
}
