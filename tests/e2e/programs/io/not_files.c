// Descriptors that are not files, some of them under the number that a file has just had.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char byte;

static void need(int success) {
  if (!success) abort();
}

static int used_file(void) {
  const int file = open("file", O_CREAT | O_WRONLY | O_APPEND, 0600);
  need(write(file, "x", 1) == 1);
  return file;
}

int main(void) {
  int ends[2];
  close(used_file());
  need(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  need(write(ends[0], "x", 1) == 1 && read(ends[1], &byte, 1) == 1);
  need(write(dup2(ends[0], used_file()), "x", 1) == 1);

  const int unseen = used_file();
  syscall(SYS_close, unseen);
  need(pipe(ends) == 0 && ends[0] == unseen);
  if (fork() == 0) {
    usleep(200000);
    _exit(write(ends[1], "x", 1) != 1);
  }
  need(read(ends[0], &byte, 1) == 1);

  // What a child of vfork does with a number says nothing about the parent's.
  const int file = used_file();
  if (vfork() == 0) _exit(write(dup2(ends[1], file), "x", 1) != 1);
  need(write(file, "x", 1) == 1);

  need(mkfifo("fifo", 0600) == 0 && write(open("fifo", O_RDWR), "x", 1) == 1);
  need(write(open("/dev/null", O_WRONLY), "x", 1) == 1);
  need(read(open("/proc/self/stat", O_RDONLY), &byte, 1) == 1);
  while (wait(NULL) > 0) continue;
  return 0;
}
