// The vector holds one step.
//
// hpcdiag: --heap
#include <mpi.h>
#include <unistd.h>

#include <cstdio>
#include <vector>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  std::vector<double> residuals;
  for (int step = 0; step < 100; ++step) {
    residuals.clear();
    for (int cell = 0; cell < 20000; ++cell) {
      residuals.push_back(1.0 / (step + cell + 1));
    }
    usleep(10000);  // Stands in for the solver.
  }
  std::printf("%g\n", residuals.back());
  MPI_Finalize();
  return 0;
}
