// A library between a program and MPI. Both entry points compute and then exchange a value; only
// one of them is there for the sake of the message.
#include <mpi.h>

static volatile int sink;

__attribute__((noinline)) static void serialize(void) {
  for (int byte = 0; byte < 100000; ++byte) sink = byte;
}

__attribute__((noinline)) static void exchange(void) {
  int out = 0, in;
  MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

void layer_send_value(void) {
  serialize();
  exchange();
}

void layer_solve(void) {
  serialize();
  exchange();
}
