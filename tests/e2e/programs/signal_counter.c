// Names each SIGINT and SIGUSR1 it gets. On SIGXCPU, which sorts after both, it exits with 9.
#include <signal.h>
#include <stdio.h>

int main(void) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGUSR1);
  sigaddset(&signals, SIGXCPU);
  sigprocmask(SIG_BLOCK, &signals, NULL);
  setvbuf(stdout, NULL, _IONBF, 0);
  printf("ready\n");
  for (int number = 0; sigwait(&signals, &number) == 0 && number != SIGXCPU;) {
    printf(number == SIGINT ? "got-int\n" : "got-usr1\n");
  }
  return 9;
}
