// A cache that never evicts. All of it stays reachable, so a leak checker says nothing.
//
// hpcdiag: --heap
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kSteps = 100, kTableBytes = 400000 };
enum { kEntries = kSteps };
static char* cache[kEntries];

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < kSteps; ++step) {
    char** entry = &cache[step % kEntries];
    free(*entry);
    *entry = malloc(kTableBytes);  // expect: memory-growth warning cost.bytes=80000000 count=200
    memset(*entry, step, kTableBytes);
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return cache[0][0] < 0;
}
