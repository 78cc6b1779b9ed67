// Each rank has a core of its own.
// mpi: mpich
// launcher-args: -bind-to core:1
// wrapper: {root}/samples/two-cores
// exclusive: yes
#include "same_core.c"
