// Keeps the probe busy with new sites, sizes, threads and handles, and has the kernel kill it
// with SIGKILL: `killed PHASE MICROSECONDS` counts from "start", from "work" or from "exit".
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define TIMES_4(code) code code code code

static char** arguments;

static void reach(const char* phase) {
  if (strcmp(arguments[1], phase) != 0) return;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec delay = {.it_value.tv_nsec = atol(arguments[2]) * 1000 + 1};
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &event, &timer);
  timer_settime(timer, 0, &delay, NULL);
}

static void* exchange(void* size) {
  static char data[2][4096];
  MPI_Request request;
  MPI_Comm copy;
  MPI_Comm_dup(MPI_COMM_WORLD, &copy);
  TIMES_4(TIMES_4(TIMES_4(MPI_Irecv(data[0], *(int*)size, MPI_CHAR, 0, 0, copy, &request);
                          MPI_Send(data[1], *(int*)size, MPI_CHAR, 0, 0, copy);
                          MPI_Wait(&request, MPI_STATUS_IGNORE);)))
  MPI_Comm_free(&copy);
  return NULL;
}

int main(int argc, char** argv) {
  int provided = 0;
  arguments = argv;
  reach("start");
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  MPI_Barrier(MPI_COMM_WORLD);
  write(STDOUT_FILENO, "working\n", 8);
  reach("work");
  const int goes_on = strcmp(arguments[1], "exit") != 0;
  for (int round = 0; goes_on || round < 3; ++round) {
    int size = 1 << round % 13;
    pthread_t thread;
    pthread_create(&thread, NULL, exchange, &size);
    pthread_join(thread, NULL);
  }
  MPI_Finalize();
  reach("exit");
  return 0;
}
