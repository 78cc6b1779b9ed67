// The least that any tool which times calls must do: read the cycle counter before and after.
#include <mpi.h>
#include <stdint.h>

uint64_t cycles_in_mpi;

static inline uint64_t cycles(void) {
#ifdef __aarch64__
  uint64_t now;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(now));
  return now;
#else
  return __builtin_ia32_rdtsc();
#endif
}

#define WRAP(NAME, PARAMETERS, ARGUMENTS)     \
  int MPI_##NAME PARAMETERS {                 \
    const uint64_t start = cycles();          \
    const int result = PMPI_##NAME ARGUMENTS; \
    cycles_in_mpi += cycles() - start;        \
    return result;                            \
  }

WRAP(Irecv,
     (void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
      MPI_Request* request),
     (buffer, count, type, peer, tag, comm, request))
WRAP(Isend,
     (const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
      MPI_Request* request),
     (buffer, count, type, peer, tag, comm, request))
WRAP(Send, (const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm),
     (buffer, count, type, peer, tag, comm))
WRAP(Recv,
     (void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
      MPI_Status* status),
     (buffer, count, type, peer, tag, comm, status))
WRAP(Wait, (MPI_Request * request, MPI_Status* status), (request, status))
WRAP(Waitall, (int count, MPI_Request requests[], MPI_Status statuses[]),
     (count, requests, statuses))
WRAP(Test, (MPI_Request * request, int* flag, MPI_Status* status), (request, flag, status))
WRAP(Iprobe, (int peer, int tag, MPI_Comm comm, int* flag, MPI_Status* status),
     (peer, tag, comm, flag, status))
WRAP(Allreduce, (const void* in, void* out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
     (in, out, count, type, op, comm))
WRAP(Allgather,
     (const void* in, int count, MPI_Datatype type, void* out, int out_count, MPI_Datatype out_type,
      MPI_Comm comm),
     (in, count, type, out, out_count, out_type, comm))
