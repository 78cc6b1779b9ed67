// A library without debug information, whose caller forgets solver_destroy.
#include <stdlib.h>

void* volatile solver_last;

void solver_create(void) {
  solver_last = malloc(40000);
}
