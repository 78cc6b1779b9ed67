// The queue of requests is short, and is drained whenever it fills.
//
// ranks: 1
#include <mpi.h>

enum { kSteps = 5000, kCapacity = 16 };

int main(int argc, char** argv) {
  static MPI_Request queue[kCapacity];
  int queued = 0;
  const double sent = 1;
  double received;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  for (int step = 0; step < kSteps; ++step) {
    MPI_Request receive;
    if (queued == kCapacity) {
      MPI_Waitall(queued, queue, MPI_STATUSES_IGNORE);
      queued = 0;
    }
    MPI_Irecv(&received, 1, MPI_DOUBLE, 0, 0, comm, &receive);
    MPI_Isend(&sent, 1, MPI_DOUBLE, 0, 0, comm, &queue[queued++]);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
  }
  MPI_Waitall(queued, queue, MPI_STATUSES_IGNORE);
  MPI_Finalize();
  return 0;
}
