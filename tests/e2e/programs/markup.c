// Leaks a request from a function whose symbol, and on a line whose text, is markup.
#include <mpi.h>

void leak(void) __asm__("\"</script><img src=x>\"");

void leak(void) {
  static int value;
  MPI_Request sent;
  MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &sent);  // </script><img src=x>
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  leak();
  return MPI_Finalize();
}
