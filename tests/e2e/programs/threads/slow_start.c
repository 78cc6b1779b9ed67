// Rank 1 spins in MPI_Bcast, after a start so slow that samples fall inside the probe's set-up.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>

static _Thread_local int pauses_left;

// The probe maps its memory through this.
long syscall(long number, long a, long b, long c, long d, long e, long f) {
  if (number == SYS_mmap && pauses_left > 0) {
    pauses_left--;
    nanosleep(&(struct timespec){0, 50000000}, NULL);
  }
  long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, a, b, c, d, e, f);
}

int main(int argc, char** argv) {
  pauses_left = 3;
  MPI_Init(&argc, &argv);
  int rank, value = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    printf("%d pauses left\n", pauses_left);
    nanosleep(&(struct timespec){0, 700000000}, NULL);
  }
  MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
  MPI_Finalize();
}
