// After some steps, rank N does what argument N names, while the ranks beyond the arguments wait:
// stuck WAY... What is slow goes on for ever.
#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static volatile double residual = 1;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void* relax(void* unused) {
  while (residual > 0) residual += 1;  // the loop
  return unused;
}

static void work(double seconds) {
  for (const double start = MPI_Wtime(); MPI_Wtime() - start < seconds;) residual += 1;
}

static void write_slowly(void) {
  FILE* file = fopen("output", "w");
  for (;;) {
    work(0.05);
    fputs("a field\n", file);
    fflush(file);
  }
}

static void get_stuck(const char* way) {
  if (strcmp(way, "loop") == 0) relax(NULL);  // the call of the loop
  if (strcmp(way, "output") == 0) write_slowly();
  if (strcmp(way, "sleep") == 0) {
    while (access("never", F_OK) != 0) usleep(100000);  // the sleep
  } else if (strcmp(way, "lock") == 0) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);  // the lock
  } else if (strcmp(way, "file") == 0) {
    mkfifo("mesh.fifo", 0600);
    close(open("mesh.fifo", O_RDONLY));  // the open
  } else if (strcmp(way, "thread") == 0) {
    pthread_t helper;
    pthread_create(&helper, NULL, relax, NULL);
    pthread_join(helper, NULL);  // the join
  }
}

static void sum(double* value) {
  MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);  // the sum
}

int main(int argc, char** argv) {
  int rank, provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const char* way = rank + 1 < argc ? argv[rank + 1] : "";
  if (strcmp(way, "set-up") == 0) relax(NULL);
  MPI_Barrier(MPI_COMM_WORLD);
  double value = 0;
  sum(&value);
  for (int step = 0;; ++step) {
    if (strcmp(way, "slow") == 0) work(1.5);
    if (step == 3) get_stuck(way);
    sum(&value);  // the step's sum
  }
}
