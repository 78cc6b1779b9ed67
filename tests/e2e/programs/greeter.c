// A program without MPI. Built as a shared library, it stands for a user's own preload.
#include <stdio.h>

int main(void) {
  printf("hello\n");
  return 0;
}
