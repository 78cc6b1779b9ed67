// The quota matches the threads.
// mpi: none
// env: OMP_NUM_THREADS=2
// wrapper: {root}/samples/two-cores {root}/samples/cpu-quota/with-quota 2
// flags: -fopenmp
// exclusive: yes
#include "container.c"
