// MPI allocates these buffers, but they are the application's to free.
//
// hpcdiag: --heap=exact
#include <mpi.h>
#include <string.h>
#include <unistd.h>

enum { kBytes = 100000 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 100; ++step) {
    char* buffer = NULL;
    // expect-next: memory-growth warning evidence.owner=application cost.bytes=20000000..20200000
    MPI_Alloc_mem(kBytes, MPI_INFO_NULL, &buffer);
    memset(buffer, step, kBytes);
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
