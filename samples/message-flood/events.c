// The producer sends all its events before the consumer is ready for the first.
//
// mpi: openmpi
// allow: small-messages late-sender late-receiver load-imbalance
// predict: message-flood
#include <mpi.h>
#include <unistd.h>

enum { kEvents = 10000, kValues = 256 };
enum { kEvent, kCalibration };

static double event[kValues];

int main(int argc, char** argv) {
  int rank;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  if (rank == 0) {
    for (int i = 0; i < kEvents; ++i) {
      // expect-next: message-flood warning count=5000..10000 evidence.receivers=1
      MPI_Send(event, kValues, MPI_DOUBLE, 1, kEvent, comm);
    }
    MPI_Send(event, 1, MPI_DOUBLE, 1, kCalibration, comm);
  } else {
    MPI_Recv(event, 1, MPI_DOUBLE, 0, kCalibration, comm, MPI_STATUS_IGNORE);
    usleep(250000);  // Stands in for applying it.
    for (int i = 0; i < kEvents; ++i) {
      MPI_Recv(event, kValues, MPI_DOUBLE, 0, kEvent, comm, MPI_STATUS_IGNORE);
    }
  }
  MPI_Finalize();
  return 0;
}
