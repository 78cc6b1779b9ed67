// Prints the nanoseconds that one call takes, in the fastest batch of Irecv/Isend/Waitall to self.
#include <mpi.h>
#include <stdio.h>

// A batch is shorter than a time slice, so some run undisturbed even on a busy machine.
enum { kBatches = 500, kExchanges = 2000, kCallsInExchange = 3 };

int main(int argc, char** argv) {
  double sent = 1, received, best = 0;
  MPI_Init(&argc, &argv);
  for (int batch = 0; batch < kBatches; ++batch) {
    const double start = MPI_Wtime();
    for (int i = 0; i < kExchanges; ++i) {
      MPI_Request requests[2];
      MPI_Irecv(&received, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
      MPI_Isend(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    const double seconds = MPI_Wtime() - start;
    if (batch == 0 || seconds < best) best = seconds;
  }
  printf("%f\n", best * 1e9 / (kExchanges * kCallsInExchange));
  MPI_Finalize();
  return 0;
}
