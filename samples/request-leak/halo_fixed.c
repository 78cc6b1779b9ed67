// The halo exchange waits for its sends, and so needs no barrier.
#include <mpi.h>

enum { kEdge = 64, kSteps = 50 };

static void exchange_halo(const double* edge, double* halo, int left, int right) {
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Request sent, received;
  MPI_Irecv(halo, kEdge, MPI_DOUBLE, right, 7, comm, &received);
  MPI_Isend(edge, kEdge, MPI_DOUBLE, left, 7, comm, &sent);
  MPI_Wait(&received, MPI_STATUS_IGNORE);
  MPI_Wait(&sent, MPI_STATUS_IGNORE);
}

int main(int argc, char** argv) {
  int rank, size;
  double edge[kEdge] = {0}, halo[kEdge];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int step = 0; step < kSteps; ++step) {
    exchange_halo(edge, halo, (rank + size - 1) % size, (rank + 1) % size);
    for (int i = 0; i < kEdge; ++i) edge[i] = (edge[i] + halo[i] + rank) / 2;
  }
  MPI_Finalize();
  return 0;
}
