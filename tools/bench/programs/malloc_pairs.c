// Prints the ns that a malloc and a free take, in the fastest of many batches.
// Arguments: smallest size, largest size, live blocks (a power of two), call depth, batches.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kPairs = 16384 };
static size_t sizes[kPairs];
static void* volatile* blocks;
static size_t live;
static size_t next;

static double now_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return 1e9 * time.tv_sec + time.tv_nsec;
}

__attribute__((noinline)) static double batch(int depth) {
  if (depth > 1) {
    volatile double ns = batch(depth - 1);
    return ns;
  }
  const double start = now_ns();
  for (int pair = 0; pair < kPairs; ++pair) {
    void* volatile* block = &blocks[next++ & (live - 1)];
    free(*block);
    *block = malloc(sizes[pair]);
  }
  return (now_ns() - start) / kPairs;
}

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const size_t smallest = atol(argv[1]);
  const size_t largest = atol(argv[2]);
  for (int pair = 0; pair < kPairs; ++pair) {
    sizes[pair] = smallest + rand() % (largest - smallest + 1);
  }
  live = atol(argv[3]);
  blocks = calloc(live, sizeof *blocks);
  double best = 1e9;
  for (int count = atoi(argv[5]); count > 0; --count) {
    const double ns = batch(atoi(argv[4]));
    if (ns < best) best = ns;
  }
  printf("pair: %.2f\n", best);
  return 0;
}
