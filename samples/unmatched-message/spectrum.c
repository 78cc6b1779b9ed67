// The spectrum is sent in every step, but received only in every other.
//
// predict: unmatched-message
// predict-args: 10000
#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

enum { kBands = 256 };
enum { kEnergy, kSpectrum };

static double energy;
static double spectrum[kBands];

int main(int argc, char** argv) {
  int rank;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  const int steps = argc > 1 ? atoi(argv[1]) : 10;
  for (int step = 0; step < steps; ++step) {
    if (rank == 0) {
      MPI_Send(&energy, 1, MPI_DOUBLE, 1, kEnergy, comm);
      // expect-next: unmatched-message error count=5 ranks=0 evidence.receivers=1
      MPI_Send(spectrum, kBands, MPI_DOUBLE, 1, kSpectrum, comm);
    } else {
      MPI_Recv(&energy, 1, MPI_DOUBLE, 0, kEnergy, comm, MPI_STATUS_IGNORE);
      if (step % 2 == 0)
        MPI_Recv(spectrum, kBands, MPI_DOUBLE, 0, kSpectrum, comm, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(comm);
  }
  usleep(30000);  // Stands in for the final output.
  MPI_Finalize();
  return 0;
}
