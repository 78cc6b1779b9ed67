// Rank 0 collects each step's energies as they come, and a fast rank may be a step ahead.
//
// ranks: 3
#include <mpi.h>
#include <stdio.h>

enum { kSteps = 20, kMostRanks = 64 };

int main(int argc, char** argv) {
  int rank, ranks;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &ranks);
  for (int step = 0; step < kSteps; ++step) {
    const int tag = 0;
    double energies[kMostRanks] = {step};
    if (rank != 0) {
      MPI_Send(energies, 1, MPI_DOUBLE, 0, tag, comm);
      continue;
    }
    double total = 0;
    for (int at = 0; at < ranks - 1; ++at) {
      // expect-next: message-race warning ranks=0 evidence.cause=next-step
      MPI_Recv(&energies[at], 1, MPI_DOUBLE, MPI_ANY_SOURCE, tag, comm, MPI_STATUS_IGNORE);
      total += energies[at];
    }
    printf("step %d: %g\n", step, total);
  }
  MPI_Finalize();
  return 0;
}
