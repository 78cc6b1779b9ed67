// One-sided communication on 3 ranks: each argument names a case, which has a window of its own.
// A comment on a line gives the finding that it must get. Errors are returned, and ignored.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { kElements = 64, kManyCalls = 20 };

static int rank;
static int* memory;
static int data[kElements];
static int result[kElements];
static MPI_Win win;
static MPI_Group only[3];
static MPI_Group origins;  // ranks 1 and 2

#define PUT(target, at, count) MPI_Put(data, count, MPI_INT, target, at, count, MPI_INT, win)
#define GET(target, at, count) MPI_Get(result, count, MPI_INT, target, at, count, MPI_INT, win)
#define ADD(target, at, op) MPI_Accumulate(data, 1, MPI_INT, target, at, 1, MPI_INT, op, win)
#define LOCK(target) MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win)

static void fence(void) {
  MPI_Win_fence(0, win);
}

static void allocate(int elements, int unit) {
  MPI_Win_allocate(elements * sizeof(int), unit, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  memset(memory, 0, elements * sizeof(int));
  MPI_Barrier(MPI_COMM_WORLD);
}

static void create(int* base) {
  MPI_Win_create(base, sizeof data, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
}

static MPI_Datatype column(void) {
  MPI_Datatype type;
  MPI_Type_vector(8, 1, 8, MPI_INT, &type);
  MPI_Type_commit(&type);
  return type;
}

static void renew(void) {
  MPI_Win_free(&win);
  allocate(kElements, sizeof(int));
}

static void epochs(void) {
  if (rank == 0) PUT(1, 0, 1);  // error outside-epoch: no fence, lock or start
  renew();
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  if (rank == 0) GET(1, 0, 1);  // error outside-epoch: gave MPI_MODE_NOSUCCEED
  renew();
  if (rank == 0) MPI_Win_unlock(1, win);  // error outside-epoch: has no MPI_Win_lock to end
  renew();
  if (rank == 0) MPI_Win_flush(1, win);  // error outside-epoch: outside any lock
  renew();
  fence();
  if (rank == 0) PUT(1, 0, 1);
  if (rank == 0 && LOCK(1) == MPI_SUCCESS)  // error mixed-epochs: inside a fence epoch
    MPI_Win_unlock(1, win);
  fence();
  renew();
  fence();
  if (rank == 0) PUT(1, 0, 1);
  MPI_Win_fence(MPI_MODE_NOPRECEDE, win);  // error false-assertion: has an MPI_Put to complete
}

// Only the last call is wrong, and by then it is in the call-site cache.
static void loops(void) {
  if (rank == 0) LOCK(1);
  for (int call = 0; call <= kManyCalls && rank == 0; ++call) {
    PUT(call < kManyCalls ? 1 : 2, 0, 1);  // error outside-epoch: rank 2, which is not locked
    MPI_Win_flush(1, win);
  }
  if (rank == 0) MPI_Win_unlock(1, win);
  MPI_Win_free(&win);
  allocate(rank == 1 ? 9 : kElements, sizeof(int));
  MPI_Win_lock_all(0, win);
  for (int call = 0; call <= kManyCalls && rank == 0; ++call) {
    GET(1, call < kManyCalls ? 7 : 8, 2);  // error outside-window: 4 bytes past that rank's window
    MPI_Win_flush(1, win);
  }
  MPI_Win_unlock_all(win);
}

static void datatypes(void) {
  fence();
  if (rank == 0)
    MPI_Put(data, 2, MPI_INT, 1, 0, 2, MPI_FLOAT, win);  // error datatypes: and 2 MPI_FLOAT
  fence();
}

static void assertions(void) {
  const int mode = rank == 1 ? MPI_MODE_NOSUCCEED : 0;
  fence();
  MPI_Win_fence(mode, win);  // error false-assertion: rank 1 gave MPI_MODE_NOSUCCEED to fence 2
}

static void __attribute__((noinline)) create_on_stack(void) {
  int local[kElements] = {0};
  // warning memory-freed: whose function returned
  MPI_Win_create(local, sizeof local, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
}

static void memory_freed(void) {
  MPI_Win_free(&win);
  MPI_Alloc_mem(sizeof data, MPI_INFO_NULL, &memory);
  create(memory);
  MPI_Free_mem(memory);  // error memory-freed: before an MPI_Win_fence
  fence();
  MPI_Win_free(&win);
  create_on_stack();
}

static void conflicts(void) {
  MPI_Datatype type = column();
  fence();
  if (rank == 0) PUT(1, 0, 4);
  if (rank == 0) GET(1, 3, 1);  // error conflict: overlaps an earlier MPI_Put
  fence();
  if (rank == 1) MPI_Put(data, 8, MPI_INT, 0, 1, 1, type, win);  // error conflict: byte 68 of
  if (rank == 2) GET(0, 16, 2);
  fence();
  if (rank == 1) ADD(0, 0, MPI_SUM);  // error conflict: (MPI_MAX of MPI_INT)
  if (rank == 2) ADD(0, 0, MPI_MAX);
  fence();
  if (rank == 1) GET(0, 40, 2);  // error conflict: stores to it
  if (rank == 0) memory[41] = 5;
  MPI_Win_fence(rank == 0 ? MPI_MODE_NOPUT : 0, win);
  if (rank == 1) PUT(0, 50, 1);  // error false-assertion: MPI_MODE_NOPUT
  fence();
  if (rank == 1) PUT(0, 52, 1);  // error conflict: the buffer of rank 0's MPI_Recv
  if (rank == 2) MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Recv(&memory[52], 1, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  if (rank == 0) {
    MPI_Win_post(origins, 0, win);
    MPI_Win_wait(win);
  } else {
    MPI_Win_start(only[0], 0, win);
    PUT(0, 5, 1);  // error conflict: byte 20 of rank 0's window in one epoch
    MPI_Win_complete(win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  LOCK(0);
  if (rank != 0) PUT(0, 6, 1);  // warning conflict: under shared locks
  MPI_Win_unlock(0, win);
  MPI_Type_free(&type);
  MPI_Win_free(&win);
  create(memory = malloc(sizeof data));
  free(memory);  // warning memory-freed: freed before MPI_Win_free
}

static void correct_fences(void) {
  MPI_Datatype type = column();
  MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
  MPI_Put(data, 8, MPI_INT, 0, rank, 1, type, win);  // interleaved columns
  MPI_Put(data, 4, MPI_BYTE, 1, rank, 1, MPI_INT, win);
  MPI_Put(data, 1, MPI_INT, 2, rank, 2, MPI_INT32_T, win);  // less than there is room for
  PUT(MPI_PROC_NULL, 1000, 1);
  PUT(1, 1000, 0);
  fence();
  ADD(0, kElements - 1, MPI_SUM);
  GET(1, 0, 4);
  memory[20] = 9;
  fence();
  memory[30] = 3;  // a barrier puts this before the read
  MPI_Barrier(MPI_COMM_WORLD);
  GET(0, 30, 1);
  fence();
  LOCK(0);
  ADD(0, rank, MPI_SUM);
  ADD(0, rank, MPI_REPLACE);
  MPI_Win_unlock(0, win);
  MPI_Type_free(&type);
}

// The origins write the same element, in turn.
static void correct_turns(void) {
  for (int origin = 1; origin <= 2; ++origin) {
    int done = 0;
    if (rank == 0) MPI_Win_post(only[origin], 0, win);
    while (rank == 0 && !done) MPI_Win_test(win, &done);
    if (rank != origin) continue;
    MPI_Win_start(only[0], 0, win);
    PUT(0, 0, 1);
    MPI_Win_complete(win);
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
  PUT(0, 1, 1);
  MPI_Win_unlock(0, win);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock_all(0, win);
  if (rank == 2) MPI_Recv(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank != 0) PUT(0, 2, 1);
  MPI_Win_flush(0, win);
  if (rank == 1) MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Request request;
  MPI_Rget(result, 1, MPI_INT, 0, 4 + rank, 1, MPI_INT, win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  PUT(0, 4 + rank, 1);
  MPI_Win_unlock_all(win);
}

static void correct_windows(void) {
  MPI_Win_free(&win);
  allocate(rank == 0 ? kElements : 0, rank == 0 ? sizeof(int) : 1);  // only rank 0's unit counts
  fence();
  PUT(0, 2 * rank, 1);
  PUT(0, 2 * rank + 1, 1);
  fence();
  for (int step = 0; step < 18; ++step) {
    renew();
    fence();
    PUT(0, rank, 1);
    fence();
  }
}

static void dynamic(int elements) {
  static int attached[4];
  MPI_Aint address;
  MPI_Win_free(&win);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  MPI_Win_attach(win, attached, 3 * sizeof(int));
  MPI_Get_address(attached, &address);
  MPI_Bcast(&address, 1, MPI_AINT, 0, MPI_COMM_WORLD);
  fence();
  if (rank == 1) GET(0, address, elements);  // error outside-window: not within memory that was
  fence();
  MPI_Win_detach(win, attached);
}

static void left_open(void) {
  if (rank == 0) LOCK(1);  // error left-open: still open at MPI_Finalize
  MPI_Finalize();
  exit(0);
}

// MPI may end the job, or hang, in each of these.

static void fatal(void) {
  MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);
}

static void not_in_group(void) {
  fatal();
  if (rank == 1) MPI_Win_post(only[0], 0, win), MPI_Win_wait(win);
  if (rank != 0) return;
  MPI_Win_start(only[1], 0, win);
  PUT(2, 0, 1);  // error outside-epoch: not in the group of MPI_Win_start
  MPI_Win_complete(win);
}

static void request_under_fence(void) {
  MPI_Request sent = MPI_REQUEST_NULL;
  fatal();
  fence();
  // error outside-epoch: needs a lock
  if (rank == 0) MPI_Rput(data, 1, MPI_INT, 1, 0, 1, MPI_INT, win, &sent);
  MPI_Wait(&sent, MPI_STATUS_IGNORE);
  fence();
}

static void locked_twice(void) {
  fatal();
  if (rank != 0) return;
  LOCK(1);
  LOCK(1);  // error mixed-epochs: inside the epoch of an earlier MPI_Win_lock
  MPI_Win_unlock(1, win);
}

static void wait_without_post(void) {
  fatal();
  if (rank == 0) MPI_Win_wait(win);  // error outside-epoch: has no MPI_Win_post to end
}

static void negative(void) {
  fatal();
  fence();
  if (rank == 0) GET(1, -2, 1);  // error outside-window: the negative displacement -2
  fence();
}

static void too_much(void) {
  fatal();
  fence();
  if (rank == 0) MPI_Put(data, 4, MPI_INT, 1, 0, 2, MPI_INT, win);  // error datatypes: does not fit
  fence();
}

static void far_away(void) {
  fatal();
  fence();
  if (rank == 0) PUT(1, (MPI_Aint)1 << 40, 1);  // error outside-window: past that rank's window
  fence();
}

static void frees_mpis_memory(void) {
  if (rank == 0) MPI_Free_mem(memory);  // error memory-freed: that MPI_Win_allocate allocated
}

static void too_many(void) {
  for (int elements = 1; elements < 80; ++elements) {
    MPI_Win_free(&win);
    allocate(elements, sizeof(int));
    fence();
    GET(0, 0, 1);
    fence();
  }
  for (int call = 0; call < 200; ++call) ADD(rank, 0, MPI_SUM);
  fence();
}

int main(int argc, char** argv) {
  MPI_Group world;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  for (int each = 0; each < 3; ++each) MPI_Group_incl(world, 1, &each, &only[each]);
  MPI_Group_union(only[1], only[2], &origins);
  for (int at = 0; at < kElements; ++at) data[at] = at + 1;
  for (char** name = argv + 1; *name != NULL; ++name) {
    allocate(kElements, sizeof(int));
#define CASE(function, ...) \
  if (strcmp(*name, #function) == 0) function(__VA_ARGS__)
    CASE(epochs);
    CASE(loops);
    CASE(datatypes);
    CASE(assertions);
    CASE(memory_freed);
    CASE(conflicts);
    CASE(correct_fences);
    CASE(correct_turns);
    CASE(correct_windows);
    CASE(dynamic, 4);
    CASE(left_open);
    CASE(not_in_group);
    CASE(request_under_fence);
    CASE(locked_twice);
    CASE(wait_without_post);
    CASE(negative);
    CASE(too_much);
    CASE(far_away);
    CASE(frees_mpis_memory);
    CASE(too_many);
    if (strcmp(*name, "correct_dynamic") == 0) dynamic(3);
    MPI_Win_free(&win);
  }
  for (int each = 0; each < 3; ++each) MPI_Group_free(&only[each]);
  MPI_Group_free(&origins);
  MPI_Group_free(&world);
  MPI_Finalize();
  return 0;
}
