// Each step maps room for one more frame, with no limit.
//
// hpcdiag: --heap
#include <mpi.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kSteps = 100, kFrameBytes = 256 * 1024 };
enum { kAccess = PROT_READ | PROT_WRITE, kFlags = MAP_PRIVATE | MAP_ANONYMOUS };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (size_t step = 0; step < kSteps; ++step) {
    // expect-next: memory-growth warning cost.bytes=52428800 evidence.owner=application
    char* frame = mmap(NULL, kFrameBytes, kAccess, kFlags, -1, 0);
    memset(frame, 1, kFrameBytes);
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
