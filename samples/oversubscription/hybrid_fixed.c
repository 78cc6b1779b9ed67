// One thread in each rank.
// mpi: mpich
// launcher-args: -genv OMP_NUM_THREADS 1
// wrapper: {root}/samples/two-cores
// flags: -fopenmp
// exclusive: yes
#include "hybrid.c"
