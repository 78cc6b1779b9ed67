// Each way that C has of reaching a file, with a file of its own.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wchar.h>

static char block[1 << 16];

static void need(int success) {
  if (!success) abort();
}

int main(int argc, char** argv) {
  const size_t size = sizeof block - (argv[argc] != NULL);  // not a constant, for the _chk forms
  memset(block, 'x', sizeof block);
  struct iovec halves[] = {{block, size / 2}, {block, size / 2}};
  int file = open("posix", O_CREAT | O_RDWR, 0600);  // posix-open
  need(write(file, block, size) > 0);                // posix-write
  need(pwrite(file, block, size, 0) > 0);
  need(writev(file, halves, 2) > 0);
  need(pwritev(file, halves, 2, 0) > 0);
  need(fsync(file) == 0);  // posix-sync
  lseek(file, 0, SEEK_SET);
  need(read(file, block, size) > 0);  // posix-read
  need(pread(file, block, size, 0) > 0);
  need(readv(file, halves, 2) > 0);
  need(preadv(file, halves, 2, 0) > 0);
  close(file);

  FILE* stream = fopen("binary", "w+");
  fwrite(block, 1, size, stream);  // binary-write
  fwrite_unlocked(block, 1, size, stream);
  rewind(stream);
  need(fread(block, 1, size, stream) == size);  // binary-read
  need(fread_unlocked(block, 1, size, stream) == size);
  fclose(stream);

  stream = fopen("text", "w+");
  for (int i = 0; i < 10000; ++i) fprintf(stream, "%9d\n", i);  // text-write
  rewind(stream);
  for (int number = 0; fscanf(stream, "%d", &number) == 1;) continue;  // text-read
  fclose(stream);

  stream = fopen("characters", "w");
  for (size_t i = 0; i < size; ++i) putc_unlocked('x', stream);  // characters-write
  fclose(stream);

  stream = fopen("wide", "w");
  for (int i = 0; i < 10000; ++i) fwprintf(stream, L"%9d\n", i);  // wide-write
  fclose(stream);

  puts("to the pipe");
  fflush(stdout);
  need(freopen("reopened", "w", stdout) != NULL);
  for (int i = 0; i < 10000; ++i) printf("%9d\n", i);  // reopened-write
  fflush(stdout);

  for (int step = 0; step < 5000; ++step) {
    snprintf(block, sizeof block, "step_%d.h5", step);
    file = creat(block, 0600);
    need(write(file, "x", 1) == 1);
    close(file);
    unlink(block);
  }
  return 0;
}
