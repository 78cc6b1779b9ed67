// Every way to get regions wrong. It exits 0 if errno was never touched.
#include <errno.h>
#include <hpcdiag.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int step;
  char name[32];
  (void)argv;
  errno = 0;
  for (step = 0; step < 3; ++step) {
    hpcdiag_region_begin("outer");
    hpcdiag_region_begin("forgotten");
    hpcdiag_region_end("typo");
    hpcdiag_region_end("outer");
  }
  hpcdiag_region_begin(NULL);
  hpcdiag_region_end(NULL);
  for (step = 0; argc > 1 && step < 2000; ++step) {
    sprintf(name, "step %d", step);
    hpcdiag_region_begin(name);
    hpcdiag_region_end(name);
  }
  for (step = 0; argc > 1 && step < 100; ++step) hpcdiag_region_begin("deep");
  for (step = 0; argc > 1 && step < 100; ++step) hpcdiag_region_end("deep");
  hpcdiag_region_begin("last");
  return errno;
}
