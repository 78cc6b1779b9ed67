// One thread in each rank.
// mpi: openmpi
// launcher-args: --bind-to none -x OPENBLAS_NUM_THREADS=1
// wrapper: {root}/samples/two-cores
// flags: -lopenblas
// exclusive: yes
#include "blas.c"
