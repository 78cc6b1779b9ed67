// Unbound, rank 0's threads can use the cores of the ranks that sleep.
// mpi: openmpi
// launcher-args: --bind-to none
// env: OMPI_MCA_mpi_yield_when_idle=0
// wrapper: {root}/samples/two-cores
// flags: -fopenmp
// exclusive: yes
#include "../spinning-waiters/dense_solve_fixed.c"
