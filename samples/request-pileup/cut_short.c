// Requests are queued for a later wait until the queue overflows, and the job aborts within
// milliseconds. They might yet have been completed, so they are pending rather than leaked.
//
// ranks: 1
// status: nonzero
#include <mpi.h>

enum { kSteps = 5000, kCapacity = 1500 };

int main(int argc, char** argv) {
  static MPI_Request queue[kCapacity];
  int queued = 0;
  const double sent = 1;
  double received;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  for (int step = 0; step < kSteps; ++step) {
    MPI_Request receive;
    if (queued == kCapacity) MPI_Abort(comm, 9);  // expect: aborted error
    MPI_Irecv(&received, 1, MPI_DOUBLE, 0, 0, comm, &receive);
    // expect-next: request-pileup warning count=1500
    MPI_Isend(&sent, 1, MPI_DOUBLE, 0, 0, comm, &queue[queued++]);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
  }
  MPI_Waitall(queued, queue, MPI_STATUSES_IGNORE);
  MPI_Finalize();
  return 0;
}
