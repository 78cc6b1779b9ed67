// Rank 0 broadcasts the entries that it has read, but the others ask for a full table. Open MPI
// lets that pass, and MPICH ends the job.
// status: any
// expect-run[mpich]: mpi-error explained_by=collective-mismatch
#include <mpi.h>
#include <stdio.h>

enum { kCapacity = 16 };

int main(int argc, char** argv) {
  int rank, entries = kCapacity, table[kCapacity] = {0};
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank == 0) {
    for (entries = 0; entries < 8; ++entries) table[entries] = entries * entries;
  }
  // expect-next: collective-mismatch error ranks=1 evidence.difference=amount
  MPI_Bcast(table, entries, MPI_INT, 0, MPI_COMM_WORLD);
  printf("rank %d: the last entry is %d\n", rank, table[entries - 1]);
  MPI_Finalize();
}
