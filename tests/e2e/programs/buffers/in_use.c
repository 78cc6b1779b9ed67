// Faults and correct uses of pending buffers. A marked line must get that finding, and no other
// line any. Messages go to the rank itself, so that the faults do no harm.
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#define CASE __attribute__((noinline)) static void
#define SELF MPI_COMM_SELF
enum { N = 16 };

static MPI_Request first, second;
static int data[N * N], other[N * N];

static void post(int count) {
  MPI_Irecv(other, count, MPI_INT, 0, 0, SELF, &second);
}
static void give(int count) {
  MPI_Send(other, count, MPI_INT, 0, 0, SELF);
}
static void take(void) {
  MPI_Recv(other, N, MPI_INT, 0, 0, SELF, MPI_STATUS_IGNORE);
}
static void finish(MPI_Request* request) {
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

static MPI_Datatype committed(MPI_Datatype type) {
  MPI_Type_commit(&type);
  return type;
}

static void* test_until_done(void* request) {
  for (int done = 0; !done;) MPI_Test(request, &done, MPI_STATUS_IGNORE);
  return NULL;
}

CASE changed_sends(void) {
  post(N);
  MPI_Isend(data, N, MPI_INT, 0, 0, SELF, &first);  // error changed
  ++data[N - 1];
  pthread_t thread;
  pthread_create(&thread, NULL, test_until_done, &first);
  pthread_join(thread, NULL);
  finish(&second);

  MPI_Issend(data, N, MPI_INT, 0, 0, SELF, &first);  // warning changed
  take();
  ++data[0];
  finish(&first);

  post(N);
  MPI_Isend(data, N, MPI_INT, 0, 0, SELF, &first);  // warning changed
  MPI_Request_free(&first);
  ++data[0];
  finish(&second);

  MPI_Request persistent;
  MPI_Send_init(data, N, MPI_INT, 0, 0, SELF, &persistent);  // error changed
  for (int step = 0; step < 3; ++step) {
    ++data[0];
    post(N);
    MPI_Start(&persistent);
    data[1] += step == 2;
    finish(&persistent);
    finish(&second);
  }
  MPI_Request_free(&persistent);
}

CASE sends_that_are_over(void) {
  MPI_Issend(data, N, MPI_INT, 0, 0, SELF, &first);
  MPI_Request_free(&first);
  take();
  ++data[0];

  post(N);
  MPI_Issend(data, N, MPI_INT, 0, 0, SELF, &first);
  for (int done = 0; !done;) MPI_Request_get_status(first, &done, MPI_STATUS_IGNORE);
  ++data[0];
  finish(&first);
  finish(&second);

  // Small sends share a handle, and these are waited for through copies.
  MPI_Request copies[3], receives[3];
  for (int at = 0; at < 3; ++at) {
    MPI_Irecv(other + at, 1, MPI_INT, 0, 0, SELF, &receives[at]);
    MPI_Isend(data + at, 1, MPI_INT, 0, 0, SELF, &first);
    copies[at] = first;
  }
  for (int at = 2; at >= 0; --at) {
    finish(&copies[at]);
    ++data[at];
  }
  MPI_Waitall(3, receives, MPI_STATUSES_IGNORE);

  MPI_Irecv(data, N, MPI_INT, MPI_PROC_NULL, 0, SELF, &first);
  MPI_Irecv(data, N, MPI_INT, 0, 9, SELF, &second);
  MPI_Cancel(&second);
  finish(&second);
  ++data[0];
  finish(&first);
}

CASE overlaps(void) {
  MPI_Irecv(data, N, MPI_INT, 0, 0, SELF, &first);
  MPI_Irecv(data + N / 2, N, MPI_INT, 0, 0, SELF, &second);  // error overlap
  give(N);
  give(N);
  finish(&first);
  finish(&second);

  MPI_Irecv(data, N, MPI_INT, 0, 0, SELF, &first);
  MPI_Irecv(data + N / 2, N, MPI_INT, 0, 0, SELF, &second);  // warning overlap
  give(N / 2);
  give(N);
  finish(&first);
  finish(&second);

  MPI_Irecv(data, N, MPI_INT, 0, 0, SELF, &first);
  MPI_Bcast(data, 1, MPI_INT, 0, SELF);  // error overlap
  give(N);
  finish(&first);

  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Sendrecv(data + 1, 2, MPI_INT, !rank, 0, data, 2, MPI_INT,  // error overlap
               !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

  MPI_Datatype tangled;
  MPI_Type_vector(2, 2, 1, MPI_INT, &tangled);
  MPI_Irecv(data, 1, tangled = committed(tangled), 0, 0, SELF, &first);  // error overlaps-itself
  MPI_Send(other, 1, tangled, 0, 0, SELF);
  finish(&first);
  MPI_Type_free(&tangled);
}

CASE faces_of_a_matrix(void) {
  MPI_Datatype column, scattered;
  const int sizes[] = {N, N}, subsizes[] = {N, 1}, starts[] = {0, 3};
  MPI_Type_create_subarray(2, sizes, subsizes, starts, MPI_ORDER_C, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Irecv(data, 1, column, 0, 0, SELF, &first);
  MPI_Issend(data + 1, 1, column, 0, 0, SELF, &second);
  ++data[N + 5];
  finish(&first);
  finish(&second);

  post(N);
  MPI_Issend(data, 1, column, 0, 0, SELF, &first);  // error changed
  ++data[5 * N + 3];
  finish(&first);
  finish(&second);

  const int lengths[] = {1, 2, 1}, places[] = {0, N + 1, 3 * N};
  MPI_Type_indexed(3, lengths, places, MPI_INT, &scattered);
  MPI_Type_commit(&scattered);
  MPI_Irecv(data, 1, column, 0, 0, SELF, &first);
  MPI_Irecv(data, 1, scattered, 0, 0, SELF, &second);
  MPI_Request third;
  MPI_Irecv(data + N + 3, 1, MPI_INT, 0, 0, SELF, &third);  // error overlap
  MPI_Type_free(&column);
  MPI_Type_free(&scattered);
  give(N);
  give(4);
  give(1);
  finish(&first);
  finish(&second);
  finish(&third);
}

CASE start_from_a_local(void) {
  int local[N] = {0};
  MPI_Isend(local, N, MPI_INT, 0, 0, SELF, &first);  // error out-of-scope
}

CASE lost_buffers(void) {
  post(N);
  start_from_a_local();
  finish(&first);
  finish(&second);

  int* block = calloc(2 * N, sizeof *block);
  post(N);
  MPI_Isend(block + N, N, MPI_INT, 0, 0, SELF, &first);  // error freed
  free(block);
  finish(&first);
  finish(&second);

  int* volatile stale = malloc(333 * sizeof *stale);
  MPI_Bcast(stale, 1, MPI_INT, 0, SELF);
  free(stale);
  MPI_Bcast(stale, 1, MPI_INT, 0, SELF);  // warning freed

  block = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  post(N);
  MPI_Isend(block, N, MPI_INT, 0, 0, SELF, &first);  // error freed
  munmap(block, 4096);
  finish(&first);
  finish(&second);
}

CASE written_receive(void) {
  other[2] = data[2] = 0;
  MPI_Irecv(data, N, MPI_INT, 0, 0, SELF, &first);  // error written
  data[2] = 1;
  give(N);
  finish(&first);

  // Only the message's own bytes count.
  MPI_Irecv(data, N, MPI_INT, 0, 0, SELF, &first);
  ++data[N - 1];
  give(1);
  ++data[N - 1];
  finish(&first);
}

CASE windows_and_files(void) {
  int* base;
  MPI_Win window;
  MPI_Win_allocate(N * sizeof *base, sizeof *base, MPI_INFO_NULL, SELF, &base, &window);
  MPI_Win_lock_all(0, window);
  MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
  MPI_Win_flush_local(0, window);
  ++data[0];
  MPI_Put(data, 1, MPI_INT, 0, 1, 1, MPI_INT, window);  // error changed
  ++data[0];
  MPI_Get(other, 1, MPI_INT, 0, 2, 1, MPI_INT, window);
  MPI_Get(other, 1, MPI_INT, 0, 3, 1, MPI_INT, window);  // error overlap
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);

  int rank;
  MPI_File file;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* name = rank == 0 ? "first.bin" : "second.bin";
  MPI_File_open(SELF, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_write_all_begin(file, data, N, MPI_INT);  // error changed
  ++data[0];
  MPI_File_write_all_end(file, data, MPI_STATUS_IGNORE);
  MPI_File_iwrite(file, data, N, MPI_INT, &first);
  finish(&first);
  ++data[0];
  MPI_File_close(&file);
}

// The blocks for MPI_PROC_NULL, past the ends of a line of ranks, are not used.
CASE collectives(void) {
  MPI_Comm line;
  MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){0}, 0, &line);
  MPI_Neighbor_allgatherv(data, 1, MPI_INT, other, (int[]){1, 1}, (int[]){0, 0}, MPI_INT, line);
  MPI_Allgatherv(data, 1, MPI_INT, other, (int[]){1, 1}, (int[]){0, 0},  // error overlaps-itself
                 MPI_INT, line);
  MPI_Iallreduce(MPI_IN_PLACE, data, N, MPI_INT, MPI_MAX, line, &first);
  MPI_Iallreduce(MPI_IN_PLACE, other, N, MPI_INT, MPI_MAX, line, &second);
  finish(&first);
  finish(&second);
  MPI_Comm_free(&line);
}

int main(int argc, char** argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  changed_sends();
  sends_that_are_over();
  overlaps();
  faces_of_a_matrix();
  lost_buffers();
  written_receive();
  windows_and_files();
  collectives();
  MPI_Finalize();
}
