// usage: failing HOW [RANK]
// One rank fails in the named way after a few exchanges, while the others wait in MPI_Allreduce.
// The line to blame has the comment `at: HOW`. A name that begins with `thread-` fails in a thread.
#define _GNU_SOURCE
#include <assert.h>
#include <fcntl.h>
#include <fenv.h>
#include <mpi.h>
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const char* how;
static int* volatile nowhere;
static volatile int zero;
static char* page;
static sigjmp_buf recovery;

static int is(const char* name) {
  return strcmp(how, name) == 0;
}

static int descend(int depth) {
  volatile char frame[1000];
  frame[0] = (char)depth;
  return depth < 0 ? 0 : descend(depth + 1) + frame[0];
}

static void fill_large_array(size_t bytes) {
  volatile char array[bytes];
  array[0] = 1;  // at: openmp-stack
}

static void overrun(size_t bytes) {
  char name[8];
  for (size_t at = 0; at < bytes; ++at) ((volatile char*)name)[at] = 'A';
}  // at: smashed-stack

static void unprotect(int number, siginfo_t* info, void* context) {
  stack_t stack;
  sigaltstack(NULL, &stack);
  if (info->si_addr != page || (stack.ss_flags & SS_ONSTACK) != 0) _exit(99);
  mprotect(page, 4096, PROT_READ | PROT_WRITE);
}

static void jump_back(int number) {
  siglongjmp(recovery, 1);
}

static void abort_mpi(int number) {
  MPI_Abort(MPI_COMM_WORLD, 59);
}

static void survive_faults(int times) {
  page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct sigaction own = {.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, earlier, seen;
  sigaction(SIGSEGV, &own, &earlier);
  sigaction(SIGSEGV, NULL, &seen);
  if (seen.sa_sigaction != unprotect || (seen.sa_flags & SA_ONSTACK) != 0) _exit(98);
  for (int fault = 0; fault < times; ++fault) {
    volatile double kept = fault / 3.0;
    const double in_register = kept;
    *(volatile char*)page = 1;
    if (in_register != kept) _exit(97);
    mprotect(page, 4096, PROT_NONE);
  }
  signal(SIGSEGV, jump_back);
  if (sigsetjmp(recovery, 1) == 0) *nowhere = 1;
  sigaction(SIGSEGV, &earlier, NULL);
}

static char* map_file(const char* path, off_t bytes) {
  const int file = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
  if (ftruncate(file, bytes) != 0) _exit(96);
  return mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

static void* fail(void* unused) {
  if (is("null")) zero = nowhere[2];                           // at: null
  if (is("wild")) *(volatile int*)0x123456789000 = 1;          // at: wild
  if (is("null-call")) ((void (*)(void))nowhere)();            // at: null-call
  if (is("in-libc")) zero = (int)strlen((char*)nowhere);       // at: in-libc
  if (is("division")) zero = 7 / zero;                         // at: division
  if (is("instruction")) asm(".byte 0x0f, 0x0f, 0xc1, 0x9e");  // at: instruction
  if (is("trap")) __builtin_trap();                            // at: trap
  if (is("abort")) abort();                                    // at: abort
  if (is("assert")) assert(zero > 0);                          // at: assert
  if (is("mpi-abort")) MPI_Abort(MPI_COMM_WORLD, 3);           // at: mpi-abort
  if (is("exit")) exit(4);                                     // at: exit
  if (is("_exit")) _exit(5);                                   // at: _exit
  if (is("kill")) raise(SIGKILL);
  if (is("recursion")) descend(0);
  if (is("smashed-stack")) overrun(zero + 200);
  if (is("truncated")) map_file("mapped", 0)[0] = 1;                              // at: truncated
  if (is("full-shm")) memset(map_file("/dev/shm/cells", 64 << 20), 1, 64 << 20);  // at: full-shm
  if (is("float")) {
    feenableexcept(FE_DIVBYZERO);
    zero = 1.0 / zero > 0;  // at: float
  }
  if (is("openmp-stack")) {
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1) fill_large_array((size_t)1 << 30);
  }
  if (is("double-free")) {
    char* volatile block = malloc(40);
    free(block);
    free(block);  // at: double-free
  }
  if (is("in-mpi")) {
    int one = 1;
    MPI_Gather(&one, 1, MPI_INT, (int*)16, 1, MPI_INT, 0, MPI_COMM_SELF);  // at: in-mpi
  }
  if (is("handler-aborts")) {
    survive_faults(3);
    signal(SIGSEGV, abort_mpi);
    *nowhere = 1;  // at: handler-aborts
  }
  if (is("survives")) survive_faults(2000);
  if (is("sleep-until-stopped")) signal(SIGTERM, exit);
  if (is("sleep") || is("sleep-until-stopped")) {
    puts("ready");
    fflush(stdout);
    sleep(100);
  }
  return unused;
}

int main(int argc, char** argv) {
  int rank, size, level;
  const int in_thread = strncmp(argv[1], "thread-", 7) == 0;
  how = argv[1] + (in_thread ? 7 : 0);
  if (is("before-init")) *nowhere = 1;  // at: before-init
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const int failing = argc > 2 ? atoi(argv[2]) : size - 1;
  double sent[5] = {0}, received[5];
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Sendrecv(sent, 5, MPI_DOUBLE, (rank + 1) % size, 7, received, 5, MPI_DOUBLE,
               (rank + size - 1) % size, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  if (rank == failing && is("return")) return 0;
  if (is("all-return")) return (int)sleep(rank == failing ? 0 : 5);
  if (rank == failing && in_thread) {
    pthread_t thread;
    pthread_create(&thread, NULL, fail, NULL);
    pthread_join(thread, NULL);
  } else if (rank == failing) {
    fail(NULL);
  } else if (is("null") && argc > 3) {
    survive_faults(0);
  }
  MPI_Allreduce(sent, received, 5, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  MPI_Finalize();
  return 0;
}
