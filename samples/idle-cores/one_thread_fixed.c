// The rank has both cores, and a thread on each.
// mpi: mpich
// ranks: 1
// launcher-args: -bind-to core:2 -genv OMP_NUM_THREADS 2
// wrapper: {root}/samples/two-cores
// flags: -fopenmp
#include "one_thread.c"
