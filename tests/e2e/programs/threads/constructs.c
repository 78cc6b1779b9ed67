// Every way in which GCC starts a parallel region, and every barrier. Prints sums to compare.
#include <omp.h>
#include <stdio.h>

static int sum;

static void add(int value) {
#pragma omp atomic
  sum += value;
}

static void recurse(int depth) {
#pragma omp parallel num_threads(depth < 2 ? 2 : 1)  // recursive
  {
    add(depth);
    if (depth < 20) recurse(depth + 1);
  }
}

#define PRAGMA(text) _Pragma(#text)
#define LOOP(kind) PRAGMA(omp parallel for schedule(kind)) for (int i = 0; i < 100; i++) add(i)

int main(void) {
  omp_set_num_threads(3);  // set
  omp_set_max_active_levels(2);
  for (int repeat = 0; repeat < 5; repeat++) {
#pragma omp parallel  // plain
    {
      int shared;
#pragma omp single copyprivate(shared)
      shared = 7;
#pragma omp for schedule(dynamic)
      for (int i = 0; i < 10; i++) add(shared);
#pragma omp barrier
      add(omp_get_num_threads());
    }
  }
  LOOP(dynamic);
  LOOP(guided);
  LOOP(runtime);
  LOOP(monotonic : dynamic);
  LOOP(monotonic : guided);
  LOOP(monotonic : runtime);
  LOOP(nonmonotonic : runtime);
#pragma omp parallel sections
  {
    add(1);
#pragma omp section
    add(2);
  }
  int total = 0;
#pragma omp parallel reduction(task, + : total)  // tasks
  {
#pragma omp task in_reduction(+ : total)
    total += 5;
  }
  recurse(0);
  printf("%d %d\n", sum, total);
}
