// A second opinion on hpcdiag's counts, with none of its code. Preloaded into a job, it counts
// calls to the functions below, and appends "NAME COUNT" lines to $CALL_COUNTS at exit.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

// clang-format off
#define FUNCTIONS(X)                                                                            \
  X(MPI_Send) X(MPI_Recv) X(MPI_Sendrecv) X(MPI_Isend) X(MPI_Issend) X(MPI_Irecv)               \
  X(MPI_Send_init) X(MPI_Recv_init) X(MPI_Request_free) X(MPI_Cancel) X(MPI_Wait)               \
  X(MPI_Waitall) X(MPI_Waitany) X(MPI_Test) X(MPI_Testall) X(MPI_Testany) X(MPI_Barrier)        \
  X(MPI_Bcast) X(MPI_Reduce) X(MPI_Allreduce) X(MPI_Gather) X(MPI_Allgather) X(MPI_Alltoall)    \
  X(MPI_Comm_dup) X(MPI_Comm_split) X(MPI_Comm_split_type) X(MPI_Comm_create)                   \
  X(MPI_Cart_create) X(MPI_Comm_free) X(MPI_Comm_group) X(MPI_Group_incl) X(MPI_Group_free)     \
  X(MPI_Type_contiguous) X(MPI_Type_vector) X(MPI_Type_indexed) X(MPI_Type_create_struct)       \
  X(MPI_Type_dup) X(MPI_Type_get_contents) X(MPI_Type_free) X(MPI_Op_create) X(MPI_Op_free)
// clang-format on

// These functions take at most 12 integers or pointers, so one signature passes them all on.
#define PARAMETERS \
  long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k, long l

#define WRAP(name)                                   \
  static atomic_long name##_calls;                   \
  int name(PARAMETERS) {                             \
    static int (*_Atomic next)(PARAMETERS);          \
    if (!next) next = dlsym(RTLD_NEXT, #name);       \
    ++name##_calls;                                  \
    return next(a, b, c, d, e, f, g, h, i, j, k, l); \
  }
FUNCTIONS(WRAP)

__attribute__((destructor)) static void write_counts(void) {
  FILE* file = fopen(getenv("CALL_COUNTS"), "a");
#define WRITE(name) fprintf(file, #name " %ld\n", (long)name##_calls);
  FUNCTIONS(WRITE)
  fclose(file);
}
