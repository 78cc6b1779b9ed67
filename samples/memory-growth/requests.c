// MPI grows because requests leak: one finding, with the bytes that they hold.
//
// hpcdiag: --heap
// allow: request-pileup
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  double in = 0, out = 1;
  for (int step = 0; step < 100; ++step) {
    for (int face = 0; face < 100; ++face) {
      MPI_Request request;
      // expect-next: memory-growth warning evidence.owner=mpi explained_by=request-leak
      MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF, &request);  // expect: request-leak
      MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF);
    }
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
