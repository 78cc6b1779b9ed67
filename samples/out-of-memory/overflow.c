// The number of cells is an int, and overflows on a large mesh.
// mpi: none
// flags: -fwrapv
// args: 1500
// status: nonzero
// expect-run: crash explained_by=out-of-memory
#include <stdlib.h>

int main(int argc, char** argv) {
  const int edge = atoi(argv[argc - 1]);
  const int cells = edge * edge * edge;
  // expect-next: out-of-memory error evidence.cause=absurd-size
  volatile char* is_solid = malloc(cells);
  is_solid[0] = 1;
  free((void*)is_solid);
}
