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

int MPI_Irecv(void* buffer, int count, MPI_Datatype type, int source, int tag, MPI_Comm comm,
              MPI_Request* request) {
  const uint64_t start = cycles();
  const int result = PMPI_Irecv(buffer, count, type, source, tag, comm, request);
  cycles_in_mpi += cycles() - start;
  return result;
}

int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int destination, int tag,
              MPI_Comm comm, MPI_Request* request) {
  const uint64_t start = cycles();
  const int result = PMPI_Isend(buffer, count, type, destination, tag, comm, request);
  cycles_in_mpi += cycles() - start;
  return result;
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status statuses[]) {
  const uint64_t start = cycles();
  const int result = PMPI_Waitall(count, requests, statuses);
  cycles_in_mpi += cycles() - start;
  return result;
}
