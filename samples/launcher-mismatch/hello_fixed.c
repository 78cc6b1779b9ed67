// The same program, started by the launcher of the MPI that it was built with.
#include "hello.c"
