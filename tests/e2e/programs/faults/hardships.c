// Does five MPI_Allreduce calls, makes life hard for a probe in the way that its argument names,
// does five more, and prints a result that depends on all of it having worked.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <fenv.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition))
#define TIMES_4(code) code code code code
#define TIMES_256(code) TIMES_4(TIMES_4(TIMES_4(TIMES_4(code))))

static int total;
static const char* operand;

static void fail(const char* condition) {
  printf("failed: %s\n", condition);
  exit(9);
}

static void work(void) {
  for (int step = 1; step <= 5; ++step) {
    int sum = 0;
    MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    total += sum;
  }
}

static void finish(void) {
  work();
  MPI_Finalize();
  printf("result %d\n", total);
}

// New call sites make the probe extend its file.
static void many_sites(void) {
  TIMES_4(TIMES_256(MPI_Barrier(MPI_COMM_SELF);))
#ifdef TOO_MANY_SITES
  TIMES_4(TIMES_4(TIMES_4(TIMES_256(MPI_Barrier(MPI_COMM_SELF);))))
#endif
}

static void fill_disk(void) {
  static char block[4096];
  const int file = open(operand, O_WRONLY | O_CREAT, 0600);
  while (write(file, block, sizeof block) > 0) continue;
  REQUIRE(errno == ENOSPC);
  many_sites();
}

static void run_command(void) {
  REQUIRE(system(operand) == 0);
  many_sites();
}

static void use_up_descriptors(void) {
  const struct rlimit limit = {200, 200};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &limit) == 0);
  while (dup(STDIN_FILENO) >= 0) continue;
  REQUIRE(errno == EMFILE);
}

static void no_descriptors(void) {
  use_up_descriptors();
  many_sites();
  for (int descriptor = 0; descriptor < 200; ++descriptor) REQUIRE(fcntl(descriptor, F_GETFD) >= 0);
}

static void children(void) {
  int status = 0;
  fflush(stdout);
  if (fork() == 0) exit(3);
  REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 3);
  if (fork() == 0) execlp("sh", "sh", "-c", "exit 4", (char*)NULL);
  REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 4);
  if (vfork() == 0) _exit(5);
  REQUIRE(wait(&status) > 0 && WEXITSTATUS(status) == 5);
  REQUIRE(WEXITSTATUS(system("expr 0 > /dev/null")) == 1);
  REQUIRE(wait(&status) < 0 && errno == ECHILD);
}

static void replace_self(void) {
  execlp("echo", "echo", "replaced", (char*)NULL);
}

static void* end_process(void* unused) {
  exit(0);
}

static void exit_from_thread(void) {
  pthread_t thread;
  finish();
  pthread_create(&thread, NULL, end_process, NULL);
  for (;;) pause();
}

static void main_thread_ends(void) {
  finish();
  pthread_exit(NULL);
}

static volatile sig_atomic_t seen[NSIG];

static void count_signal(int number) {
  ++seen[number];
}

static void signals(void) {
  const int numbers[] = {SIGALRM, SIGPROF, SIGVTALRM, SIGUSR1, SIGUSR2};
  for (int at = 0; at < 5; ++at) signal(numbers[at], count_signal);
  const struct itimerval often = {{0, 1000}, {0, 1000}};
  const struct itimerval never = {{0, 0}, {0, 0}};
  for (int timer = ITIMER_REAL; timer <= ITIMER_PROF; ++timer) setitimer(timer, &often, NULL);
  many_sites();
  while (seen[SIGALRM] < 20 || seen[SIGPROF] < 5 || seen[SIGVTALRM] < 5) {
    int flag = 0;
    MPI_Iprobe(0, 0, MPI_COMM_SELF, &flag, MPI_STATUS_IGNORE);
  }
  for (int timer = ITIMER_REAL; timer <= ITIMER_PROF; ++timer) setitimer(timer, &never, NULL);
  raise(SIGUSR2);
  REQUIRE(seen[SIGUSR1] == 0 && seen[SIGUSR2] == 1);
}

static void* one_message(void* unused) {
  int value = 0;
  int copy = 0;
  MPI_Request request;
  MPI_Irecv(&copy, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
  MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_SELF);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  return NULL;
}

static void short_threads(void) {
  for (int left = atoi(operand); left > 0; --left) {
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, one_message, NULL) == 0);
    pthread_join(thread, NULL);
  }
}

// Before MPI_Init, so that the probe's thread inherits it too.
static void trap_floats(void) {
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
}

static void watch_floats(void) {
  feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_INEXACT);
  for (int step = 0; step < 5000; ++step) {
    one_message(NULL);
    if (step % 1000 == 999) usleep(50000);
  }
  REQUIRE(fetestexcept(FE_ALL_EXCEPT) == 0);
  fedisableexcept(FE_INEXACT);
}

static void leak_requests(void) {
  for (int left = atoi(operand); left > 0; --left) {
    int copy = 0;
    MPI_Request request;
    MPI_Isend(&left, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request);
    MPI_Recv(&copy, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  }
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*happen)(void);
  } hardships[] = {{"many-sites", many_sites},
                   {"fill-disk", fill_disk},
                   {"command", run_command},
                   {"no-descriptors", no_descriptors},
                   {"children", children},
                   {"exec", replace_self},
                   {"exit-from-thread", exit_from_thread},
                   {"main-thread-ends", main_thread_ends},
                   {"signals", signals},
                   {"floats", watch_floats},
                   {"short-threads", short_threads},
                   {"leak-requests", leak_requests}};
  int provided = 0;
  operand = argv[argc - 1];
  if (argc > 1 && strcmp(argv[1], "floats") == 0) trap_floats();
  MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
  work();
  for (size_t at = 0; argc > 1 && at < sizeof hardships / sizeof *hardships; ++at) {
    if (strcmp(argv[1], hardships[at].name) == 0) hardships[at].happen();
  }
  finish();
  if (argc > 1 && strcmp(argv[1], "no-descriptors") == 0) use_up_descriptors();  // MPI freed some
  return 0;
}
