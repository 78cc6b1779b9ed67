// The whole edge is one piece of data.
//
// mpi: openmpi
// flags: -I/usr/include/starpu/1.3 -lstarpumpi-1.3 -lstarpu-1.3
// env: STARPU_NCPU=1 STARPU_SILENT=1 STARPU_WORKERS_NOBIND=1 STARPU_HOME=.
// hpcdiag: --stacks
// exclusive: yes
// allow: late-sender late-receiver small-messages load-imbalance message-flood
#include <starpu_mpi.h>
#include <stdlib.h>

enum { kSteps = 20, kCells = 1000, kCellsPerPiece = kCells };
enum { kPieces = kCells / kCellsPerPiece };

static double edge[kCells];
static starpu_data_handle_t pieces[kPieces];
static starpu_mpi_req requests[kPieces];

int main(int argc, char** argv) {
  // At a first start, ranks that share a name race to write StarPU's description of the machine.
  const char* name = getenv("OMPI_COMM_WORLD_RANK");
  if (name != NULL) setenv("STARPU_HOSTNAME", name, 1);
  if (starpu_mpi_init_conf(&argc, &argv, 1, MPI_COMM_WORLD, NULL) != 0) return 1;
  starpu_pause();  // there are no tasks, and idle workers spin
  int rank;
  starpu_mpi_comm_rank(MPI_COMM_WORLD, &rank);
  for (int piece = 0; piece < kPieces; piece++) {
    starpu_vector_data_register(&pieces[piece], STARPU_MAIN_RAM,
                                (uintptr_t)&edge[piece * kCellsPerPiece], kCellsPerPiece,
                                sizeof(double));
  }

  for (int step = 0; step < kSteps; step++) {
    for (int piece = 0; piece < kPieces; piece++) {
      if (step % 2 == rank) {
        starpu_mpi_isend(pieces[piece], &requests[piece], 1 - rank, piece, MPI_COMM_WORLD);
      } else {
        starpu_mpi_irecv(pieces[piece], &requests[piece], 1 - rank, piece, MPI_COMM_WORLD);
      }
    }
    for (int piece = 0; piece < kPieces; piece++)
      starpu_mpi_wait(&requests[piece], MPI_STATUS_IGNORE);
  }

  for (int piece = 0; piece < kPieces; piece++) starpu_data_unregister(pieces[piece]);
  starpu_resume();
  return starpu_mpi_shutdown();
}
