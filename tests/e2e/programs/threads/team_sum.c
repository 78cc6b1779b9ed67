// A library that gives the wrong sum if its team is started in another runtime than it asks.
#include <omp.h>

int team_sum(void) {
  int sum = 0;
#pragma omp parallel num_threads(3) reduction(+ : sum)
  {
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 10; i++) sum += 100;
    sum += omp_get_thread_num();
  }
  return sum;
}
