// On 3 ranks, calls that pass by luck. A marked line must get that rule's warning under --verify,
// and no other line any finding of correctness.
#include <mpi.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank, first, second;

static void around_a_collective(void) {
  MPI_Request request;
  if (rank == 1) {
    MPI_Irecv(&second, 1, MPI_INT, 0, 0, WORLD, &request);  // collective-mismatch
    MPI_Wait(&request, IGNORE);
  }
  if (rank == 2) MPI_Irecv(&second, 1, MPI_INT, 0, 0, WORLD, &request);
  MPI_Bcast(&first, 1, MPI_INT, 0, WORLD);
  if (rank == 2) MPI_Wait(&request, IGNORE);
  for (int to = 1; to < 3 && rank == 0; ++to) MPI_Send(&second, 1, MPI_INT, to, 0, WORLD);
}

static void never_started(void) {
  MPI_Request request;
  MPI_Send_init(&first, 1, MPI_INT, rank, 0, WORLD, &request);
  MPI_Wait(&request, IGNORE);  // invalid-argument
  MPI_Request_free(&request);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  around_a_collective();
  never_started();
  MPI_Finalize();
}
