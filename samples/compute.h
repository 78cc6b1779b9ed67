// Work for the samples about cores.
#pragma once

#include <time.h>

static inline double thread_cpu_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

// Needs a core for this long, on any machine.
static inline void compute(double seconds) {
  const double end = thread_cpu_seconds() + seconds;
  while (thread_cpu_seconds() < end) {
    for (volatile int turn = 0; turn < 5000; turn++) continue;
  }
}
