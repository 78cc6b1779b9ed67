// MPI grows because communicators leak: one finding, with the bytes that they hold.
//
// hpcdiag: --heap=exact
#include <mpi.h>
#include <unistd.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 100; ++step) {
    for (int solve = 0; solve < 15; ++solve) {
      MPI_Comm comm;
      // expect-next: memory-growth warning evidence.owner=mpi explained_by=handle-leak
      MPI_Comm_dup(MPI_COMM_SELF, &comm);  // expect: handle-leak cost.bytes=500000..
    }
    usleep(10000);  // Stands in for the solver.
  }
  MPI_Finalize();
  return 0;
}
