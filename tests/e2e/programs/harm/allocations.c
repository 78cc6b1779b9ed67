// allocations: malloc and mmap where the probe's work inside them could do harm. Prints "ok".
#define _GNU_SOURCE
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { kLarge = 2 << 20, kStack = 64 << 10 };

static void* volatile block;
static atomic_int is_stopped, is_done;

static char* map(size_t bytes) {
  return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void allocate(void) {
  block = malloc(kLarge);
  free(block);
  // Each must reach the same allocator as free does, also under MALLOC_CHECK_.
  block = aligned_alloc(64, 64);
  if (malloc_usable_size(block) < 64) abort();
  free(block);
  block = pvalloc(1);
  free(block);
}

// This function's unwind table leads past the top of the new stack, into a guard page.
__attribute__((noinline, optimize("omit-frame-pointer"))) static void run_coroutine(void) {
#if defined(__x86_64__)
  char* top = map(kStack + 4096) + kStack;
  mprotect(top, 4096, PROT_NONE);
  __asm__ volatile("mov %%rsp, %%rbx; mov %0, %%rsp; call *%1; mov %%rbx, %%rsp"
                   :
                   : "r"(top), "r"(allocate)
                   : "rax", "rbx", "rcx", "rdx", "rsi", "rdi", "r8", "r9", "r10", "r11", "memory");
#endif
}

static void stop_here(int number) {
  (void)number;
  is_stopped = 1;
  while (is_stopped) usleep(1);
}

static void* keep_mapping(void* unused) {
  while (!is_done) munmap(map(kLarge), kLarge);
  return unused;
}

// As a garbage collector does.
static void map_while_a_thread_is_stopped(void) {
  pthread_t thread;
  signal(SIGUSR1, stop_here);
  pthread_create(&thread, NULL, keep_mapping, NULL);
  for (int round = 0; round < 200; ++round) {
    usleep(100);
    pthread_kill(thread, SIGUSR1);
    while (!is_stopped) usleep(1);
    munmap(map(kLarge), kLarge);
    is_stopped = 0;
  }
  is_done = 1;
  pthread_join(thread, NULL);
}

int main(void) {
  allocate();
  run_coroutine();
  map_while_a_thread_is_stopped();
  puts("ok");
}
