// Each checkpoint starts a zlib stream and never ends it: the memory is the library's.
//
// hpcdiag: --heap
// flags: -lz
#include <mpi.h>
#include <unistd.h>
#include <zlib.h>

static void write_checkpoint(void) {
  static unsigned char field[4096], packed[8192];
  z_stream stream = {
      .next_in = field, .avail_in = sizeof field, .next_out = packed, .avail_out = sizeof packed};
  // expect-next: memory-growth warning evidence.owner=library evidence.library=libz.so.1
  deflateInit(&stream, Z_BEST_SPEED);
  deflate(&stream, Z_FINISH);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 100; ++step) {
    write_checkpoint();
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
