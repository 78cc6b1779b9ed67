// Every rank's OpenBLAS starts a thread for every core.
// mpi: openmpi
// launcher-args: --bind-to none
// env: OPENBLAS_NUM_THREADS OMP_NUM_THREADS
// wrapper: {root}/samples/two-cores
// flags: -lopenblas
// exclusive: yes
// predict: oversubscription
// allow: spinning-waiters
// expect-run: oversubscription warning evidence.threads=2.5..4.5
#include <cblas.h>
#include <mpi.h>

enum { kSize = 110 };
static double a[kSize * kSize], b[kSize * kSize], c[kSize * kSize];

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  for (int step = 0; step < 4000; step++) {
    cblas_dgemm(CblasColMajor, CblasNoTrans, CblasNoTrans, kSize, kSize, kSize, 1, a, kSize, b,
                kSize, 1, c, kSize);
  }
  MPI_Finalize();
}
