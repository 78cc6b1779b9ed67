// Two lines each keep 100 MB in small blocks, among blocks of the same sizes that come and go.
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum { kSteps = 100, kBlocks = 1000 };
static void* volatile block;

static void churn(int count) {
  for (int at = 0; at < count; ++at) free(block = malloc(1000));
}

int main(void) {
  churn(1000000);  // Slows the sampling down.
  for (int step = 0; step < kSteps; ++step) {
    for (int at = 0; at < kBlocks; ++at) {
      block = malloc(1000);  // one size
      churn(15);
      block = malloc(1 + 2 * at);  // all sizes
    }
    usleep(8000);
  }
  return 0;
}
