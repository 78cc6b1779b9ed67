// Rank 0 raises its thread count for a solve, but Open MPI has bound it to one core.
// mpi: openmpi
// env: OMPI_MCA_hwloc_base_binding_policy OMPI_MCA_mpi_yield_when_idle=0
// wrapper: {root}/samples/two-cores
// flags: -fopenmp
// exclusive: yes
// predict: bad-binding
// expect-run: bad-binding function=main evidence.cores_in_masks=0.9..1.3
#include "../spinning-waiters/dense_solve.c"
