// The field is too large for MPI to buffer, and rank 1 takes it only after its own work.
//
// predict: late-receiver
#include <mpi.h>
#include <unistd.h>

enum { kCells = 4096 };

static double field[kCells];

int main(int argc, char** argv) {
  int rank;
  MPI_Comm comm = MPI_COMM_WORLD;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(comm, &rank);
  double residual = 0;
  for (int step = 0; step < 5; ++step) {
    if (rank == 0) {
      // expect-next: late-receiver warning ranks=0 evidence.late_ranks=1
      MPI_Send(field, kCells, MPI_DOUBLE, 1, 0, comm);
      usleep(40000);  // Stands in for the interior.
    } else {
      usleep(40000);  // Stands in for the interior.
      MPI_Recv(field, kCells, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE);
    }
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, comm);
  }
  MPI_Finalize();
  return 0;
}
