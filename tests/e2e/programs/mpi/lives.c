// The less usual ways for a request or handle to begin and end. Each scenario runs three times and
// cleans up twice, so a line marked with a rule must be blamed for exactly one object.
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>

#define SELF MPI_COMM_SELF
#define IGNORE MPI_STATUS_IGNORE
static int out[64], in[64];

static void persistent(int clean) {
  MPI_Request active, idle;
  MPI_Recv_init(in, 1, MPI_INT, 0, 1, SELF, &active);  // with its start
  MPI_Start(&active);                                  // request-leak
  MPI_Send(out, 1, MPI_INT, 0, 1, SELF);
  MPI_Send_init(out, 1, MPI_INT, 0, 2, SELF, &idle);  // handle-leak
  MPI_Wait(&idle, IGNORE);
  if (!clean) return;
  MPI_Wait(&active, IGNORE);
  MPI_Request_free(&active);
  MPI_Request_free(&idle);
}

// Open MPI swaps the handle of a persistent buffered send that is restarted in transit.
static void restarted_in_transit(void) {
  enum { kBytes = 100000 };
  static char space[4 * kBytes], data[kBytes];
  MPI_Request request;
  MPI_Buffer_attach(space, sizeof space);
  MPI_Bsend_init(data, kBytes, MPI_CHAR, 0, 3, SELF, &request);
  for (int start = 0; start < 3; ++start) {
    MPI_Startall(1, &request);
    MPI_Wait(&request, IGNORE);
  }
  for (int start = 0; start < 3; ++start) MPI_Recv(data, kBytes, MPI_CHAR, 0, 3, SELF, IGNORE);
  MPI_Request_free(&request);
}

static int query(void* state, MPI_Status* status) {
  MPI_Status_set_cancelled(status, 0);
  return MPI_Status_set_elements(status, MPI_BYTE, 0);
}
static int nothing() {
  return MPI_SUCCESS;
}

static void generalized(int clean) {
  MPI_Request request;
  MPI_Grequest_start(query, nothing, nothing, NULL, &request);  // request-leak
  MPI_Grequest_complete(request);
  if (clean) MPI_Wait(&request, IGNORE);
}

static void matched(int clean) {
  MPI_Request sends[2], request;
  MPI_Message message;
  int found = 0;
  MPI_Improbe(0, 4, SELF, &found, &message, IGNORE);
  for (int at = 0; at < 2; ++at) MPI_Isend(out, 1, MPI_INT, 0, 4, SELF, &sends[at]);
  while (!found) MPI_Improbe(0, 4, SELF, &found, &message, IGNORE);
  MPI_Imrecv(in, 1, MPI_INT, &message, &request);  // request-leak
  if (clean) MPI_Wait(&request, IGNORE);
  MPI_Mprobe(0, 4, SELF, &message, IGNORE);  // handle-leak
  if (clean) MPI_Mrecv(in, 1, MPI_INT, &message, IGNORE);
  for (int at = 0; at < 2; ++at) MPI_Request_free(&sends[at]);
  MPI_Mprobe(MPI_PROC_NULL, 4, SELF, &message, IGNORE);
}

static void cancelled(int clean) {
  MPI_Request request;
  MPI_Irecv(in, 1, MPI_INT, 0, 5, SELF, &request);  // request-leak
  MPI_Cancel(&request);
  if (clean) MPI_Request_free(&request);
}

static void freed_receive(int clean) {
  MPI_Request request;
  MPI_Irecv(in, 1, MPI_INT, 0, 6, SELF, &request);  // request-leak warning
  MPI_Send(out, 1, MPI_INT, 0, 6, SELF);
  for (int done = !clean; !done;) MPI_Request_get_status(request, &done, IGNORE);
  MPI_Request_free(&request);
}

static void collective(int clean) {
  MPI_Request request;
  MPI_Iallreduce(out, in, 1, MPI_INT, MPI_SUM, SELF, &request);  // request-leak
  if (clean) MPI_Wait(&request, IGNORE);
}

#if MPI_VERSION >= 4
static void newer(int clean) {
  MPI_Request pair[2], request;
  MPI_Psend_init(out, 2, 4, MPI_INT, 0, 7, SELF, MPI_INFO_NULL, &pair[0]);  // handle-leak MPI-4
  MPI_Precv_init(in, 2, 4, MPI_INT, 0, 7, SELF, MPI_INFO_NULL, &pair[1]);
  MPI_Startall(2, pair);
  MPI_Pready_range(0, 1, pair[0]);
  MPI_Waitall(2, pair, (MPI_Status[2]){0});
  MPI_Request_free(&pair[1]);
  if (clean) MPI_Request_free(&pair[0]);
  MPI_Isend_c(out, 1, MPI_INT, MPI_PROC_NULL, 0, SELF, &request);  // request-leak MPI-4
  if (clean) MPI_Wait(&request, IGNORE);
}
#endif

static void* wait_for(void* request) {
  MPI_Wait(request, IGNORE);
  return NULL;
}

static void* post(void* request) {
  MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, SELF, request);  // request-leak
  return NULL;
}

static void on_thread(void* (*work)(void*), MPI_Request* request) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, request);
  pthread_join(thread, NULL);
}

static void across_threads(int clean) {
  static MPI_Request theirs, mine;
  on_thread(post, &theirs);
  MPI_Isend(out, 1, MPI_INT, MPI_PROC_NULL, 0, SELF, &mine);
  on_thread(wait_for, &mine);
  if (clean) MPI_Wait(&theirs, IGNORE);
}

static void combine(void* from, void* to, int* count, MPI_Datatype* type) {}

static void handles(int clean) {
  MPI_Comm comm, none;
  MPI_Group group, same, empty;
  MPI_Datatype pair, outer, inner;
  MPI_Op op;
  MPI_Info info;
  MPI_Win window;
  MPI_File file;
  void* base;
  MPI_Aint addresses[1];
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
  MPI_Comm_dup(SELF, &comm);  // handle-leak
  MPI_Comm_split(SELF, MPI_UNDEFINED, 0, &none);
  MPI_Comm_group(SELF, &same);
  MPI_Comm_group(SELF, &group);  // handle-leak
  MPI_Group_difference(group, same, &empty);
  MPI_Group_free(&same);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_contiguous(2, pair, &outer);
  MPI_Type_get_contents(pair, 1, 0, 1, in, addresses, &inner);
  MPI_Type_get_contents(outer, 1, 0, 1, in, addresses, &inner);  // handle-leak
  MPI_Type_free(&pair);
  MPI_Type_free(&outer);
  MPI_Op_create(combine, 1, &op);                                      // handle-leak
  MPI_Info_create(&info);                                              // handle-leak
  MPI_Win_allocate_shared(0, 1, MPI_INFO_NULL, SELF, &base, &window);  // handle-leak
  MPI_File_open(SELF, "lives.dat", mode, MPI_INFO_NULL, &file);        // handle-leak
  if (!clean) return;
  MPI_Comm_free(&comm);
  MPI_Group_free(&group);
  MPI_Type_free(&inner);
  MPI_Op_free(&op);
  MPI_Info_free(&info);
  MPI_Win_free(&window);
  MPI_File_close(&file);
}

// As PETSc does: a communicator that is freed with another, in the end from inside MPI_Finalize.
static int free_inner(MPI_Comm outer, int key, void* inner, void* state) {
  return MPI_Comm_free(inner);
}

static void freed_by_callbacks(void) {
  static MPI_Comm first, second;
  int key;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL);
  MPI_Comm_dup(SELF, &first);
  MPI_Comm_dup(SELF, &second);
  MPI_Comm_set_attr(first, key, &second);
  MPI_Comm_set_attr(SELF, key, &first);
}

static void failed_call(void) {
  MPI_Request request;
  MPI_Comm_set_errhandler(SELF, MPI_ERRORS_RETURN);
  if (MPI_Isend(out, 1, MPI_DATATYPE_NULL, 0, 0, SELF, &request) == MPI_SUCCESS) abort();
  // A truncated receive fails, but is over.
  MPI_Irecv(in, 1, MPI_INT, 0, 8, SELF, &request);
  MPI_Send(out, 2, MPI_INT, 0, 8, SELF);
  MPI_Wait(&request, IGNORE);
}

int main(int argc, char** argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  for (int round = 0; round < 3; ++round) {
    const int clean = round != 1 || argc > 1;
    persistent(clean);
    generalized(clean);
    matched(clean);
    cancelled(clean);
    freed_receive(clean);
    collective(clean);
    across_threads(clean);
    handles(clean);
#if MPI_VERSION >= 4
    newer(clean);
#endif
  }
  restarted_in_transit();
  freed_by_callbacks();
  failed_call();
  return MPI_Finalize();
}
