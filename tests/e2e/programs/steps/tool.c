// tool ENDING [SECONDS]: a serial program of a job script. It computes and writes a file, says what
// it can see of itself, and then ends as told.
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../../../../samples/compute.h"

static int count_entries(const char* path) {
  DIR* folder = opendir(path);
  int count = 0;
  for (const struct dirent* entry; (entry = readdir(folder)) != NULL;) {
    count += entry->d_name[0] != '.';
  }
  closedir(folder);
  return count;
}

static void die_on_open(void) {
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof code / sizeof *code, code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter) != 0) {
    exit(9);
  }
}

static void work(int file, double seconds) {
  static const char block[1000];
  for (int piece = 0; piece < 10; ++piece) {
    compute(seconds / 10);
    if (write(file, block, sizeof block) != sizeof block) exit(8);  // tool-write
  }
}

int main(int argc, char** argv) {
  const char* ending = argv[1];
  const double seconds = argc > 2 ? atof(argv[2]) : 0.3;
  const int file = open("tool.out", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  if (strcmp(ending, "early-sandbox") != 0) work(file, seconds);
  printf("%d threads, %d descriptors\n", count_entries("/proc/self/task"),
         count_entries("/proc/self/fd"));
  fflush(stdout);
  if (strstr(ending, "sandbox") != NULL) {
    die_on_open();
    work(file, seconds);
  }
  if (strcmp(ending, "_exit") == 0) _exit(0);
  if (strcmp(ending, "aborts") == 0) abort();  // tool-abort
  if (strcmp(ending, "killed") == 0) raise(SIGKILL);
  return strcmp(ending, "fails") == 0 ? 7 : 0;
}
