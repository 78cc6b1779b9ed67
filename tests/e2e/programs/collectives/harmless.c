// usage: harmless COMMUNICATORS [killed]
//
// Collectives whose ranks differ only as the standard allows, or as real libraries do.
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

enum { kMostRanks = 4 };

static int rank, size, in[1024], out[1024];
static int counts[kMostRanks], places[kMostRanks];

static void add(void* from, void* to, int* count, MPI_Datatype* type) {}
static void add_too(void* from, void* to, int* count, MPI_Datatype* type) {}

static void datatypes(MPI_Comm comm) {
  MPI_Datatype column;
  MPI_Type_vector(4, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Bcast(in, rank == 0 ? 1 : 4, rank == 0 ? column : MPI_INT, 0, comm);
  MPI_Type_free(&column);
  MPI_Bcast(in, rank == 0 ? 16 : 4, rank == 0 ? MPI_PACKED : MPI_INT, 0, comm);
  MPI_Bcast(in, 2, rank == 0 ? MPI_LONG : MPI_UINT64_T, 0, comm);
  MPI_Bcast(in, 0, rank == 0 ? MPI_DOUBLE : MPI_INT, 0, comm);
  MPI_Allgather(in, 8, MPI_BYTE, out, 1, MPI_2INT, comm);
  for (int step = 1; step < 200; ++step) {
    const int root = step % size;
    if (rank == root) {
      MPI_Bcast(in, 4 * step, MPI_BYTE, root, comm);
    } else {
      MPI_Bcast(in, step, MPI_INT, root, comm);
    }
  }
  MPI_Op op;
  MPI_Op_create(rank == 0 ? add : add_too, 1, &op);
  MPI_Allreduce(in, out, 1, MPI_INT, op, comm);
  MPI_Op_free(&op);
}

// What is not significant is rubbish.
static void roots(MPI_Comm comm) {
  if (rank == 0) {
    MPI_Gather(MPI_IN_PLACE, -5, MPI_DATATYPE_NULL, out, 2, MPI_INT, 0, comm);
    MPI_Scatterv(in, counts, places, MPI_INT, MPI_IN_PLACE, 77, MPI_DOUBLE, 0, comm);
    MPI_Gatherv(in, 0, MPI_DOUBLE, out, counts, places, MPI_INT, 0, comm);
    MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, 0, comm);
  } else {
    MPI_Gather(in, 2, MPI_INT, NULL, 99, MPI_DATATYPE_NULL, 0, comm);
    MPI_Scatterv(NULL, (int*)8, NULL, MPI_DATATYPE_NULL, out, rank, MPI_INT, 0, comm);
    MPI_Gatherv(in, 4 * rank, MPI_BYTE, NULL, (int*)8, NULL, MPI_DATATYPE_NULL, 0, comm);
    MPI_Reduce(in, NULL, 1, MPI_INT, MPI_SUM, 0, comm);
  }
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, out, counts, places, MPI_INT, comm);
  MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, comm);
  int own[kMostRanks];
  for (int peer = 0; peer < size; ++peer) own[peer] = rank;
  MPI_Alltoallv(in, counts, places, MPI_INT, out, own, places, MPI_INT, comm);
}

static void topologies(MPI_Comm comm) {
  for (int periodic = 0; periodic < 2; ++periodic) {
    MPI_Comm grid;
    MPI_Cart_create(comm, 2, (int[]){size, 1}, (int[]){periodic, 1}, 0, &grid);
    MPI_Neighbor_alltoall(in, 2, MPI_INT, out, 2, MPI_INT, grid);
    MPI_Comm_free(&grid);
  }
}

static void two_groups(MPI_Comm comm) {
  MPI_Comm half, both, copy;
  MPI_Request request;
  const int alone = rank == 0;
  MPI_Comm_split(comm, alone, 0, &half);
  MPI_Intercomm_create(half, 0, comm, alone, 7, &both);
  MPI_Comm_idup(both, &copy, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  const int root = alone ? 0 : (rank == 1 ? MPI_ROOT : MPI_PROC_NULL);
  MPI_Bcast(in, 3, MPI_INT, root, copy);
  MPI_Reduce(in, out, 3, MPI_INT, MPI_SUM, root, both);
  MPI_Allgather(in, 1 + alone, MPI_INT, out, 2 - alone, MPI_INT, both);
  MPI_Reduce_scatter_block(in, out, alone ? size - 1 : 1, MPI_INT, MPI_SUM, both);
  MPI_Comm_free(&copy);
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

static void files(MPI_Comm comm) {
  MPI_File file;
  MPI_File_open(comm, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  if (rank == 0) {
    MPI_File_write_all(file, in, 0, MPI_BYTE, MPI_STATUS_IGNORE);
  } else {
    MPI_File_write_at_all(file, 64 * rank, in, rank, MPI_INT, MPI_STATUS_IGNORE);
  }
  MPI_File_close(&file);
}

static void* reduce(void* comm) {
  for (int step = 0, sum; step < 50; ++step)
    MPI_Allreduce(&step, &sum, 1, MPI_INT, MPI_SUM, *(MPI_Comm*)comm);
  return NULL;
}

// Ranks may order nonblocking collectives on two communicators, and those of threads, as they like.
static void any_order(MPI_Comm comm) {
  MPI_Comm copies[2];
  MPI_Request requests[2];
  pthread_t thread;
  for (int at = 0; at < 2; ++at) MPI_Comm_dup(comm, &copies[at]);
  for (int at = 0; at < 2; ++at) MPI_Ibarrier(copies[(at + rank) % 2], &requests[at]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  pthread_create(&thread, NULL, reduce, &copies[rank % 2]);
  reduce(&copies[1 - rank % 2]);
  pthread_join(thread, NULL);
  for (int at = 0; at < 2; ++at) MPI_Comm_free(&copies[at]);
}

int main(int argc, char** argv) {
  int level;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  for (int peer = 0; peer < size; ++peer) {
    counts[peer] = peer;
    places[peer] = 10 * peer;
  }
  datatypes(MPI_COMM_WORLD);
  roots(MPI_COMM_WORLD);
  topologies(MPI_COMM_WORLD);
  two_groups(MPI_COMM_WORLD);
  files(MPI_COMM_WORLD);
  any_order(MPI_COMM_WORLD);
  for (int made = 0; made < atoi(argv[1]); ++made) {
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Allgatherv(in, rank, MPI_INT, out, counts, places, MPI_INT, copy);
    MPI_Comm_free(&copy);
  }
  for (int step = 0; argc > 2; ++step) {
    if (rank == 1 && step == 300) raise(SIGKILL);
    MPI_Bcast(in, 1 + step % 40, MPI_INT, 0, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
