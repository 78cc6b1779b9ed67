// Each work array is shrunk in place to its short result, and leaves a gap too small for the next.
// Nothing leaks.
//
// hpcdiag: --heap
// expect-run: memory-growth note evidence.cause=fragmentation
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { kSteps = 100, kBlocks = 4, kFirstBytes = 60000 };
static char* volatile work[kBlocks];
static char* volatile labels[kSteps][kBlocks];

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < kSteps; ++step) {
    const size_t bytes = kFirstBytes + 64 * step;
    for (int block = 0; block < kBlocks; ++block) {
      work[block] = malloc(bytes);
      memset(work[block], 1, bytes);
    }
    for (int block = 0; block < kBlocks; ++block) labels[step][block] = realloc(work[block], 16);
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
