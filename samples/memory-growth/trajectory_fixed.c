// The room is taken at the start. Resident memory rises just the same, but by first touch.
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
  char* frames = mmap(NULL, (size_t)kSteps * kFrameBytes, kAccess, kFlags, -1, 0);
  for (size_t step = 0; step < kSteps; ++step) {
    char* frame = frames + step * kFrameBytes;
    memset(frame, 1, kFrameBytes);
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
