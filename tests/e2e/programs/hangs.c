// Ways to hang, and ways to look as if: hangs CASE. What is slow goes on once the file "go" exists.
#include <mpi.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static const char* name;
static int rank, value, other_value;

static int is(const char* wanted) {
  return strcmp(name, wanted) == 0;
}

static void be_slow(void) {
  while (access("go", F_OK) != 0) usleep(10000);
}

static void receive(int source, MPI_Comm comm) {
  MPI_Recv(&value, 1, MPI_INT, source, 0, comm, MPI_STATUS_IGNORE);  // the receive
}

static void* send_late(void* unused) {
  be_slow();
  MPI_Send(&other_value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
  return unused;
}

static int receive_in_callback(MPI_Comm comm, int key, void* attribute, void* extra) {
  (void)comm, (void)key, (void)attribute, (void)extra;
  receive(1 - rank, MPI_COMM_WORLD);
  return MPI_SUCCESS;
}

static void slow_cases(void) {
  if (is("slow-rank")) {
    MPI_Barrier(MPI_COMM_WORLD);  // the last call before the work
    if (rank == 0) be_slow();
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);  // the sum
  } else if (is("slow-thread")) {
    pthread_t helper;
    if (rank == 0) pthread_create(&helper, NULL, send_late, NULL);
    receive(1 - rank, MPI_COMM_WORLD);
    if (rank == 0) pthread_join(helper, NULL);
    if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  } else if (is("slow-between-polls") || is("slow-between-many-polls")) {
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
    const double work_s = is("slow-between-polls") ? 1e-3 : 5e-7;
    for (int done = 0, polls = 0; ++polls % 100 != 0 || access("go", F_OK) != 0;) {
      for (const double start = MPI_Wtime(); MPI_Wtime() - start < work_s;) continue;
      MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    MPI_Send(&other_value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

static void hung_cases(void) {
  MPI_Request requests[2];
  MPI_Comm comm;
  if (is("receives")) {
    receive(1 - rank, MPI_COMM_WORLD);
  } else if (is("wildcards")) {
    receive(MPI_ANY_SOURCE, MPI_COMM_WORLD);
  } else if (is("waitall")) {
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 1, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&other_value, 1, MPI_INT, 1 - rank, rank, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  } else if (is("polls")) {
    MPI_Irecv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, requests);
    for (int done = 0; !done;) MPI_Test(requests, &done, MPI_STATUS_IGNORE);
  } else if (is("wrong-communicator")) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    if (rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) receive(0, comm);
  } else if (is("roots")) {
    MPI_Bcast(&value, 1, MPI_INT, 1 - rank, MPI_COMM_WORLD);
  } else if (is("crossed-communicators")) {
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Barrier(rank == 0 ? comm : MPI_COMM_WORLD);
  } else if (is("receive-or-barrier")) {
    if (rank == 0) receive(1, MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
  } else if (is("two-of-three")) {
    if (rank == 2) be_slow();
    receive(rank == 0, MPI_COMM_WORLD);
  } else if (is("in-callback")) {
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, receive_in_callback, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
  } else if (is("counts")) {
    MPI_Allreduce(MPI_IN_PLACE, &value, rank, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
#if MPI_VERSION >= 4
  } else if (is("exchange")) {
    MPI_Isendrecv(&other_value, 1, MPI_INT, MPI_PROC_NULL, 0, &value, 1, MPI_INT, 1 - rank, 0,
                  MPI_COMM_WORLD, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
#endif
  } else if (is("small-sends")) {
    MPI_Send(&other_value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
    receive(1 - rank, MPI_COMM_WORLD);
  }
}

int main(int argc, char** argv) {
  int provided;
  name = argv[1];
  MPI_Init_thread(&argc, &argv, is("slow-thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  slow_cases();
  hung_cases();
  return MPI_Finalize();
}
