// Every send is completed, but only after the last step: until then the live requests climb.
//
// allow: memory-growth
#include <mpi.h>
#include <unistd.h>

enum { kSteps = 100, kProbes = 100 };

static double readings[kSteps][kProbes];
static MPI_Request requests[kSteps][kProbes];

int main(int argc, char** argv) {
  int rank, size;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  for (int step = 0; step < kSteps; ++step) {
    for (int i = 0; i < kProbes; ++i) {
      // expect-next: request-pileup warning ranks=0-1
      MPI_Isend(&readings[step][i], 1, MPI_DOUBLE, (rank + 1) % size, i, comm, &requests[step][i]);
    }
    for (int i = 0; i < kProbes; ++i) {
      double reading;
      MPI_Recv(&reading, 1, MPI_DOUBLE, (rank + size - 1) % size, i, comm, MPI_STATUS_IGNORE);
    }
    usleep(12000);  // Stands in for the solver.
  }
  MPI_Waitall(kSteps * kProbes, &requests[0][0], MPI_STATUSES_IGNORE);
  MPI_Finalize();
  return 0;
}
