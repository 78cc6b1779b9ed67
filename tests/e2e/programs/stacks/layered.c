// layered send|solve|work: uses layer.c for 0.4 s of CPU time; with "work" it mostly computes.
#include <mpi.h>
#include <string.h>
#include <time.h>

void layer_send_value(void);
void layer_solve(void);

static volatile int sink;

__attribute__((noinline)) static void relax(void) {
  for (int cell = 0; cell < 3000000; ++cell) sink = cell;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  const clock_t end = clock() + CLOCKS_PER_SEC * 2 / 5;
  for (int step = 0; step < 600 || clock() < end; ++step) {
    if (strcmp(argv[1], "work") == 0) relax();
    if (strcmp(argv[1], "solve") == 0) {
      layer_solve();
    } else {
      layer_send_value();  // the send
    }
  }
  return MPI_Finalize();
}
