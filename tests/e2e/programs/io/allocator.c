// An allocator that does file I/O under its lock, from its very first call.
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);

static __thread int locked;

static void log_call(void) {
  if (locked++) abort();
  const int file = open("allocations", O_CREAT | O_WRONLY | O_APPEND, 0600);
  if (write(file, "x", 1) != 1) abort();
  close(file);
  locked = 0;
}

void* malloc(size_t bytes) {
  log_call();
  return __libc_malloc(bytes);
}

void* calloc(size_t count, size_t bytes) {
  log_call();
  return __libc_calloc(count, bytes);
}

int main(void) {
  void* volatile block = malloc(1);
  free(block);
  return 0;
}
