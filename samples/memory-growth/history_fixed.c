// Each step frees the copy of the field that it replaces.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { kCells = 64 * 1024, kSteps = 130 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  double* previous = calloc(kCells, sizeof(double));
  for (int step = 0; step < kSteps; ++step) {
    double* field = malloc(kCells * sizeof(double));
    for (int i = 0; i < kCells; ++i) field[i] = previous[i] + 1;
    free(previous);
    previous = field;
    usleep(15000);  // Stands in for the solver.
  }
  printf("%g\n", previous[0]);
  free(previous);
  MPI_Finalize();
  return 0;
}
