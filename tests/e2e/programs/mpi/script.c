// Makes and ends requests as a script says, for the test that compares hpcdiag with a model.
// A line is "VERB FIRST COUNT", about the COUNT requests from slot FIRST on.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

enum { kSlots = 16, kLarge = 20000 };
static MPI_Request slots[kSlots];
static char out[kLarge], in[kLarge];
#define SELF MPI_COMM_SELF
#define VERB(name) if (strcmp(verb, name) == 0)

static void receive(void) {
  MPI_Recv(in, kLarge, MPI_CHAR, 0, 0, SELF, MPI_STATUS_IGNORE);
}

static void make(const char* verb, MPI_Request* request) {
  VERB("small") MPI_Isend(out, 1, MPI_CHAR, 0, 0, SELF, request);
  VERB("tiny") MPI_Isend(out, 0, MPI_CHAR, 0, 0, SELF, request);
  VERB("large") MPI_Isend(out, kLarge, MPI_CHAR, 0, 0, SELF, request);
  VERB("nowhere") MPI_Isend(out, 1, MPI_CHAR, MPI_PROC_NULL, 0, SELF, request);
  VERB("nobody") MPI_Irecv(in, 1, MPI_CHAR, MPI_PROC_NULL, 0, SELF, request);
  VERB("receive") MPI_Irecv(in, 1, MPI_CHAR, 0, 1, SELF, request);
  VERB("persistent") MPI_Send_init(out, 1, MPI_CHAR, 0, 0, SELF, request);
  VERB("start") MPI_Start(request);
  VERB("deliver") receive();
  VERB("feed") MPI_Send(out, 1, MPI_CHAR, 0, 1, SELF);
}

static void end(const char* verb, MPI_Request* first, int count) {
  int flag = 0, index = 0, done = 0, indices[kSlots];
  MPI_Status statuses[kSlots];
  VERB("wait") MPI_Wait(first, statuses);
  VERB("free") MPI_Request_free(first);
  VERB("waitall") MPI_Waitall(count, first, statuses);
  VERB("test") while (!flag) MPI_Test(first, &flag, statuses);
  VERB("testall") while (!flag) MPI_Testall(count, first, &flag, statuses);
  VERB("waitany") while (index != MPI_UNDEFINED) MPI_Waitany(count, first, &index, statuses);
  VERB("testany")
  while (!flag || index != MPI_UNDEFINED) MPI_Testany(count, first, &index, &flag, statuses);
  VERB("waitsome")
  while (done != MPI_UNDEFINED) MPI_Waitsome(count, first, &done, indices, statuses);
  VERB("testsome")
  while (done != MPI_UNDEFINED) MPI_Testsome(count, first, &done, indices, statuses);
  VERB("move") {
    first[count] = *first;
    *first = MPI_REQUEST_NULL;
  }
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int slot = 0; slot < kSlots; ++slot) slots[slot] = MPI_REQUEST_NULL;
  FILE* script = fopen(argv[1], "r");
  char verb[16];
  for (int first, count; fscanf(script, "%15s %d %d", verb, &first, &count) == 3;) {
    make(verb, &slots[first]);
    end(verb, &slots[first], count);
  }
  return MPI_Finalize();
}
