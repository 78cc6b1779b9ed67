// Calls that are invalid, and calls that only look it, on two ranks. Each comment at the end of a
// line is part of the summary of the finding there.
#include <mpi.h>
#include <pthread.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank;
static int a[8];
static int b[8];
static float reals[2];
static int two[2] = {1, 1};
static int at[2] = {0, 1};
static int none[2];

static void add(void* in, void* out, int* count, MPI_Datatype* type) {
  (void)in, (void)out, (void)count, (void)type;
}

static void invalid_messages(void) {
  MPI_Datatype type;
  MPI_Request request;
  MPI_Send(a, -1, MPI_INT, 0, 0, WORLD);           // count is -1, but must be at least 0
  MPI_Send(a, 1, MPI_INT, 2, 0, WORLD);            // dest is 2, but MPI_COMM_WORLD has ranks 0 to 1
  MPI_Send(a, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD);  // which is MPI_ANY_TAG
  MPI_Send(NULL, 3, MPI_INT, 0, 0, WORLD);         // should hold 3 MPI_INT
  MPI_Send(a, 1, MPI_DATATYPE_NULL, 0, 0, WORLD);  // datatype is MPI_DATATYPE_NULL
  MPI_Send(a, 1, MPI_INT, 0, 0, MPI_COMM_NULL);    // comm is MPI_COMM_NULL
  MPI_Irecv(a, 1, MPI_INT, 0, -9, WORLD, &request);  // recvtag is -9
  MPI_Irecv(a, 1, MPI_INT, 0, 0, WORLD, NULL);       // request is a null pointer
  MPI_Type_contiguous(2, MPI_INT, &type);
  MPI_Send(a, 1, type, 0, 0, WORLD);  // has not been committed
  MPI_Type_free(&type);
  MPI_Type_free(&type);  // datatype is MPI_DATATYPE_NULL
  request = MPI_REQUEST_NULL;
  MPI_Request_free(&request);  // request is MPI_REQUEST_NULL
  MPI_Irecv(a, 1, MPI_INT, rank, 5, WORLD, &request);
  MPI_Start(&request);  // is not persistent
  MPI_Send(b, 1, MPI_INT, rank, 5, WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Sendrecv(a, 2, MPI_INT, rank, 0, a + 1, 2, MPI_INT, rank, 0, WORLD,  // share 4 bytes
               MPI_STATUS_IGNORE);
}

static void invalid_collectives(void) {
  int counts[2] = {-1, -1};
  MPI_Bcast(a, 1, MPI_INT, 2, WORLD);                                 // root is 2
  MPI_Allreduce(reals, reals + 1, 1, MPI_FLOAT, MPI_BAND, WORLD);     // MPI_BAND to MPI_FLOAT
  MPI_Allreduce(a, b, 1, MPI_CHAR, MPI_SUM, WORLD);                   // MPI_SUM to MPI_CHAR
  MPI_Allreduce(a, b, 1, MPI_INT, MPI_OP_NULL, WORLD);                // op is MPI_OP_NULL
  MPI_Allreduce(a, a, 2, MPI_INT, MPI_SUM, WORLD);                    // share 8 bytes
  MPI_Allreduce(a, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD);         // recvbuf is MPI_IN_PLACE
  MPI_Alltoallv(a, counts, at, MPI_INT, b, two, at, MPI_INT, WORLD);  // sendcounts is -1
}

static void invalid_handles(void) {
  MPI_Comm comm = WORLD;
  MPI_Datatype type = MPI_INT;
  MPI_Group group;
  MPI_Group part;
  int dims[2] = {2, 2};
  MPI_Comm_free(&comm);                             // a predefined communicator
  MPI_Type_free(&type);                             // a predefined datatype
  MPI_Type_vector(1, -2, 1, MPI_INT, &type);        // blocklength is -2
  MPI_Cart_create(WORLD, 2, dims, none, 0, &comm);  // grid has 4 places
  MPI_Cart_shift(WORLD, 0, 1, a, b);                // needs a Cartesian topology
  MPI_Dims_create(6, 2, dims);                      // does not divide 6
  MPI_Comm_size(WORLD, NULL);                       // size is a null pointer
  MPI_Comm_group(WORLD, &group);
  MPI_Group_incl(group, 1, dims, &part);  // the group has ranks 0 to 1
  MPI_Group_free(&group);
}

static void* off_main_thread(void* unused) {
  MPI_Barrier(MPI_COMM_SELF);  // off the main thread, under MPI_THREAD_FUNNELED
  return unused;
}

static void invalid(void) {
  pthread_t thread;
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  invalid_messages();
  invalid_collectives();
  invalid_handles();
  pthread_create(&thread, NULL, off_main_thread, NULL);
  pthread_join(thread, NULL);
}

static void valid_buffers(void) {
  MPI_Datatype type;
  MPI_Datatype odd;
  MPI_Datatype nulls[2] = {MPI_DATATYPE_NULL, MPI_DATATYPE_NULL};
  MPI_Datatype ints[2] = {MPI_INT, MPI_INT};
  MPI_Aint address;
  MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD);
  MPI_Get_address(a, &address);
  MPI_Type_create_hindexed(1, two, &address, MPI_INT, &type);
  MPI_Type_commit(&type);
  MPI_Bcast(MPI_BOTTOM, 1, type, 0, WORLD);
  MPI_Type_free(&type);
  MPI_Type_indexed(1, two, at, MPI_INT, &type);
  MPI_Type_indexed(1, two, at + 1, MPI_INT, &odd);
  MPI_Type_commit(&type);
  MPI_Type_commit(&odd);
  MPI_Sendrecv(a, 1, type, rank, 0, a, 1, odd, rank, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Type_free(&type);
  MPI_Type_free(&odd);
  MPI_Allgather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, a, 1, MPI_INT, WORLD);
  MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, a, none, none, ints, WORLD);
  MPI_Exscan(a, b, 1, MPI_INT, MPI_SUM, WORLD);
  if (rank == 0) {
    MPI_Gatherv(MPI_IN_PLACE, 0, nulls[0], a, two, at, MPI_INT, 0, WORLD);
    MPI_Reduce(MPI_IN_PLACE, a, 1, MPI_INT, MPI_SUM, 0, WORLD);
  } else {
    MPI_Gatherv(a, 1, MPI_INT, NULL, NULL, NULL, nulls[0], 0, WORLD);
    MPI_Reduce(a, a, 1, MPI_INT, MPI_SUM, 0, WORLD);
  }
}

static void valid_handles(void) {
  MPI_Comm half;
  MPI_Comm inter;
  MPI_Group first;
  MPI_Group second;
  MPI_Request request;
  MPI_Op op;
  MPI_File file;
  MPI_Comm_split(WORLD, rank, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank, 0, &inter);
  MPI_Reduce(a, b, 1, MPI_INT, MPI_SUM, rank == 0 ? MPI_ROOT : 0, inter);
  MPI_Comm_free(&inter);
  MPI_Comm_free(&half);
  MPI_Comm_split(WORLD, MPI_UNDEFINED, 0, &half);
  MPI_Comm_group(WORLD, &first);
  MPI_Comm_group(WORLD, &second);
  MPI_Group_free(&first);
  MPI_Group_incl(second, 0, at, &first);
  MPI_Group_free(&first);
  MPI_Group_free(&second);
  MPI_Sendrecv(a, 1, MPI_INT, rank, 0, b, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Send_init(a, 1, MPI_INT, rank, 0, WORLD, &request);
  for (int step = 0; step < 3; ++step) {
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Start(&request);
    MPI_Recv(b, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Op_create(add, 1, &op);
    MPI_Allreduce(b, b + 1, 1, MPI_INT, op, WORLD);
    MPI_Op_free(&op);
  }
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
}

// The fault comes when the calls have long been repeats.
static void late(const char* fault) {
  for (int step = 0; step < 20000; ++step) {
    const int now = step == 19000;
    int* data = now && strcmp(fault, "late-buffer") == 0 ? NULL : b;
    const int tag = now && strcmp(fault, "late-tag") == 0 ? -7 : 0;
    MPI_Send(a, 1, MPI_INT, MPI_PROC_NULL, tag, WORLD);
    MPI_Allreduce(a, data, 2, MPI_INT, MPI_SUM, MPI_COMM_SELF);
  }
}

static void too_long_for_one_of_two(void) {
  MPI_Request requests[2];
  for (int step = 0; step < 40; ++step) {
    MPI_Irecv(a, 2, MPI_INT, 1 - rank, 1, WORLD, &requests[0]);
    MPI_Irecv(a + 2, 4, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &requests[1]);
    MPI_Send(b, 2, MPI_INT, 1 - rank, 1, WORLD);
    MPI_Send(b, step == 30 && rank == 0 ? 6 : 4, MPI_INT, 1 - rank, 2, WORLD);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
}

int main(int argc, char** argv) {
  const char* mode = argv[1];
  int provided;
  // With threads, Open MPI 4.1's MPI_Waitall can spin for ever on a request that has failed.
  const int level = strcmp(mode, "invalid") == 0 ? MPI_THREAD_FUNNELED : MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, level, &provided);
  MPI_Comm_rank(WORLD, &rank);
  if (strcmp(mode, "invalid") == 0) invalid();
  if (strcmp(mode, "valid") == 0) valid_buffers(), valid_handles();
  if (strncmp(mode, "late", 4) == 0) late(mode);
  if (strcmp(mode, "too-long") == 0) too_long_for_one_of_two();
  if (strcmp(mode, "unwrapped") == 0) MPI_Comm_set_name(MPI_COMM_NULL, "none");
  MPI_Finalize();
  if (strcmp(mode, "twice") == 0) MPI_Finalize();
}
