// The calls that GCC made before 4.9, and one that it no longer makes.
#include <stdbool.h>
#include <stdio.h>

typedef void Body(void*);
void GOMP_parallel_start(Body*, void*, unsigned);
void GOMP_parallel_sections_start(Body*, void*, unsigned, unsigned);
void GOMP_parallel_loop_static_start(Body*, void*, unsigned, long, long, long, long);
void GOMP_parallel_loop_dynamic_start(Body*, void*, unsigned, long, long, long, long);
void GOMP_parallel_loop_guided_start(Body*, void*, unsigned, long, long, long, long);
void GOMP_parallel_loop_runtime_start(Body*, void*, unsigned, long, long, long);
void GOMP_parallel_loop_static(Body*, void*, unsigned, long, long, long, long, unsigned);
void GOMP_parallel_end(void);
bool GOMP_loop_runtime_next(long*, long*);
unsigned GOMP_sections_next(void);
void GOMP_loop_end_nowait(void);

static void count(void* sum) {
  __atomic_fetch_add((long*)sum, 1, __ATOMIC_RELAXED);
}

static void loop(void* sum) {
  for (long first, end; GOMP_loop_runtime_next(&first, &end);) {
    while (first++ < end) count(sum);
  }
  GOMP_loop_end_nowait();
}

static void sections(void* sum) {
  while (GOMP_sections_next() != 0) count(sum);
  GOMP_loop_end_nowait();
}

static void finish(Body* body, long* sum) {
  body(sum);
  GOMP_parallel_end();
}

int main(void) {
  long sum = 0;
  GOMP_parallel_start(count, &sum, 2);
  finish(count, &sum);
  GOMP_parallel_sections_start(sections, &sum, 2, 5);
  finish(sections, &sum);
  GOMP_parallel_loop_static_start(loop, &sum, 2, 0, 100, 1, 3);
  finish(loop, &sum);
  GOMP_parallel_loop_dynamic_start(loop, &sum, 2, 0, 100, 1, 3);
  finish(loop, &sum);
  GOMP_parallel_loop_guided_start(loop, &sum, 2, 0, 100, 1, 3);
  finish(loop, &sum);
  GOMP_parallel_loop_runtime_start(loop, &sum, 2, 0, 100, 1);
  finish(loop, &sum);
  GOMP_parallel_loop_static(loop, &sum, 2, 0, 100, 1, 3, 0);
  printf("%ld\n", sum);
}
