#include <mpi.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((weak)) void solver_create(void);
static void* volatile kept;

__attribute__((noinline)) static void* checked_malloc(size_t bytes) {
  void* block = malloc(bytes);
  if (block == NULL) abort();
  return block;
}

static int on_delete(MPI_Comm comm, int key, void* value, void* state) {
  kept = malloc(30000);  // in a callback
  return MPI_SUCCESS;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int key = 0;
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &key, NULL);
  kept = checked_malloc(50000000);
  for (int step = 0; step < 100; ++step) {
    double sum = step;
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_SELF);
    if (solver_create) {
      solver_create();               // in a library
      kept = checked_malloc(20000);  // through a wrapper
      MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
      MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    }
    usleep(8000);
  }
  MPI_Finalize();
  return 0;
}
