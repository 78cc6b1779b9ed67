// Deadlocks in collectives, on files and on windows: group_hangs CASE.
#include <mpi.h>
#include <stdlib.h>
#include <string.h>

enum { kCells = 100000 };

static const char* name;
static int rank;
static double cells[kCells], sums[kCells];

static int is(const char* wanted) {
  return strcmp(name, wanted) == 0;
}

static void agree(void) {
  MPI_Barrier(MPI_COMM_WORLD);  // the agreement
}

static void error_path(void) {
  agree();
  for (int step = 0; step < 20; ++step) {
    if (rank == 1 && step == 12) agree();  // the error path
    MPI_Allreduce(cells, sums, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void nonblocking_cases(void) {
  MPI_Request requests[2];
  if (is("nonblocking-order")) {
    for (int turn = 0; turn < 2; ++turn) {
      if (turn == rank) MPI_Ibcast(cells, kCells, MPI_DOUBLE, 0, MPI_COMM_WORLD, &requests[turn]);
      if (turn != rank) MPI_Ibarrier(MPI_COMM_WORLD, &requests[turn]);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  } else if (is("nonblocking-roots")) {
    MPI_Ibarrier(MPI_COMM_WORLD, &requests[0]);
    MPI_Ibcast(cells, 1, MPI_DOUBLE, 1 - rank, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
#if MPI_VERSION >= 4
  } else if (is("persistent")) {
    MPI_Allreduce_init(cells, sums, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL,
                       requests);
    for (int step = 0; step < 3 + rank; ++step) {
      MPI_Start(requests);
      MPI_Wait(requests, MPI_STATUS_IGNORE);
    }
    agree();
#endif
  }
}

static void skip_write(void) {
  MPI_File file;
  MPI_File_open(MPI_COMM_WORLD, "field.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL,
                &file);
  if (rank == 0) MPI_File_write_all(file, cells, 9, MPI_DOUBLE, MPI_STATUS_IGNORE);  // the write
  MPI_File_close(&file);
}

static void window_cases(void) {
  MPI_Win window;
  MPI_Group world, peer;
  int* base;
  const int other = 1 - rank;
  MPI_Win_allocate(sizeof *base, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 1, &other, &peer);
  if (is("window-fence") && rank == 0) MPI_Win_fence(0, window);
  if (is("window-free") && rank == 0) MPI_Win_free(&window);
  if (is("window-wait") && rank == 0) {
    MPI_Win_post(peer, 0, window);
    MPI_Win_wait(window);
  } else if (is("window-start") && rank == 0) {
    MPI_Win_start(peer, 0, window);
    MPI_Put(&other, 1, MPI_INT, other, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
  } else if (is("window-lock")) {
    if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    agree();
    if (rank == 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    if (rank == 1) MPI_Put(&other, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    if (rank == 1) MPI_Win_unlock(0, window);
  }
  if (rank == 1 && !is("window-lock"))
    MPI_Recv(cells, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  agree();
}

int main(int argc, char** argv) {
  name = argv[1];
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (is("error-path")) error_path();
  if (is("skipped-write")) skip_write();
  if (strncmp(name, "window", 6) == 0) window_cases();
  if (is("exit") && rank == 1) exit(0);
  if (is("exit")) MPI_Recv(cells, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  nonblocking_cases();
  return MPI_Finalize();
}
