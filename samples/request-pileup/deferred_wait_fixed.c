// Each step completes its own sends.
#include <mpi.h>
#include <unistd.h>

enum { kSteps = 100, kProbes = 100 };

static double readings[kSteps][kProbes];
static MPI_Request requests[kProbes];

int main(int argc, char** argv) {
  int rank, size;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int step = 0; step < kSteps; ++step) {
    for (int i = 0; i < kProbes; ++i) {
      MPI_Isend(&readings[step][i], 1, MPI_DOUBLE, (rank + 1) % size, i, comm, &requests[i]);
    }
    for (int i = 0; i < kProbes; ++i) {
      double reading;
      MPI_Recv(&reading, 1, MPI_DOUBLE, (rank + size - 1) % size, i, comm, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(kProbes, requests, MPI_STATUSES_IGNORE);
    usleep(12000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
