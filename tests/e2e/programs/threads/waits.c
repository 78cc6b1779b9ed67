// Thread 1 keeps the others at a barrier in the middle of the region.
#include <omp.h>
#include <unistd.h>

int main(void) {
  omp_set_num_threads(2);
  omp_set_num_threads(3);
#pragma omp parallel
  {
    if (omp_get_thread_num() == 1) usleep(300000);
#pragma omp barrier
    usleep(1000);
  }
}
