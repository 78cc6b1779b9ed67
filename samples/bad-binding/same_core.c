// Both ranks are bound to the first core.
// mpi: mpich
// launcher-args: -bind-to user:0,0
// wrapper: {root}/samples/two-cores
// exclusive: yes
// predict: bad-binding
// expect-run: bad-binding ranks=0-1 evidence.cores_in_masks=0.9..1.1
#include <mpi.h>

#include "../compute.h"

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  compute(0.4);
  MPI_Finalize();
}
