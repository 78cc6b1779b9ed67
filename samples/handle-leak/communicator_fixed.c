// Each step frees the communicator that it made.
#include <mpi.h>

static double sum_over_row(double value, int row) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, row, 0, &comm);
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, comm);
  MPI_Comm_free(&comm);
  return value;
}

int main(int argc, char** argv) {
  int rank;
  double value = 1;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 30; ++step) value = sum_over_row(value, rank / 2) / 2;
  MPI_Finalize();
  return 0;
}
