// Two ranks pass one value back and forth through StarPU-MPI. It prints the one-way time.
#include <starpu_mpi.h>
#include <stdlib.h>

enum { kTurns = 20000 };

int main(int argc, char** argv) {
  // At a first start, ranks that share a name race to write StarPU's description of the machine.
  const char* name = getenv("OMPI_COMM_WORLD_RANK");
  if (name != NULL) setenv("STARPU_HOSTNAME", name, 1);
  if (starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, NULL) != 0) return 1;
  starpu_pause();  // there are no tasks, and idle workers spin
  int rank;
  starpu_mpi_comm_rank(MPI_COMM_WORLD, &rank);
  static double value;
  starpu_data_handle_t handle;
  starpu_variable_data_register(&handle, STARPU_MAIN_RAM, (uintptr_t)&value, sizeof value);

  const double start_us = starpu_timing_now();
  for (int turn = 0; turn < kTurns; turn++) {
    if (turn % 2 == rank) {
      starpu_mpi_send(handle, 1 - rank, 0, MPI_COMM_WORLD);
    } else {
      starpu_mpi_recv(handle, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
  if (rank == 0) printf("%g\n", (starpu_timing_now() - start_us) * 1e-6 / kTurns);

  starpu_data_unregister(handle);
  starpu_resume();
  return starpu_mpi_shutdown();
}
