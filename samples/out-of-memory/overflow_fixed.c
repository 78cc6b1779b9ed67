// The number of cells is a size_t, and each takes one bit.
// mpi: none
// args: 1500
#include <stdlib.h>

int main(int argc, char** argv) {
  const size_t edge = atoi(argv[argc - 1]);
  const size_t cells = edge * edge * edge;
  volatile char* is_solid = malloc(cells / 8 + 1);
  if (is_solid == NULL) return 1;
  is_solid[0] = 1;
  free((void*)is_solid);
}
