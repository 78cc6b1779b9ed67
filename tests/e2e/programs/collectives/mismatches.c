// usage: mismatches CASE...
//
// On 3 ranks, each case makes one mismatch on a communicator of its own. Open MPI lets them pass,
// but for the last two, which hang.
#include <mpi.h>
#include <string.h>

enum { kSteps = 3000, kOdd = 1000 };

static int rank, in[4096], out[4096];

static void go_on(MPI_Comm comm) {
  for (int step = 0; step < 300; ++step) MPI_Barrier(comm);
}

static void old_operation(MPI_Comm comm) {
  for (int step = 1; step <= kSteps; ++step) {
    const int odd = rank == 1 && step == kOdd;
    MPI_Allreduce(in, out, 1, MPI_INT, step % 2 || odd ? MPI_MAX : MPI_SUM, comm);
  }
}

static void old_type(MPI_Comm comm) {
  for (int step = 1; step <= kSteps; ++step) {
    const int odd = rank == 2 && step == kOdd;
    MPI_Bcast(in, 4, step % 2 || odd ? MPI_FLOAT : MPI_INT, 0, comm);
  }
}

static void varying_count(MPI_Comm comm) {
  for (int step = 1; step <= kSteps; ++step)
    MPI_Bcast(in, 1 + step % 97 + 2 * (rank == 1 && step == kOdd), MPI_INT, 0, comm);
}

static void repeated(MPI_Comm comm) {
  for (int step = 1; step <= kSteps; ++step) {
    const int odd = rank == 2 && step >= kOdd && step % 10 == 0;
    MPI_Allreduce(in, out, 1, MPI_INT, step % 2 || odd ? MPI_MIN : MPI_SUM, comm);
  }
}

static void old_swap(MPI_Comm comm) {
  for (int step = 1; step <= kSteps / 2; ++step) {
    for (int turn = 0; turn < 2; ++turn) {
      if (turn == (rank == 0 && step == kOdd / 2)) {
        MPI_Bcast(in, 1, MPI_INT, 0, comm);
      } else {
        MPI_Scatter(in, 1, MPI_INT, out, 1, MPI_INT, 0, comm);
      }
    }
  }
}

static void old_extra(MPI_Comm comm) {
  go_on(comm);
  if (rank == 0) MPI_Bcast(in, 1, MPI_INT, 0, comm);
  go_on(comm);
}

static void old_pair(MPI_Comm comm) {
  const int places[] = {0, 100, 200};
  for (int step = 1; step <= kSteps / 2; ++step) {
    const int counts[] = {1, 2, 3 + step % 5};
    const int sent = counts[rank] - (rank == 2 && step == kOdd);
    MPI_Gatherv(in, sent, MPI_INT, out, counts, places, MPI_INT, 0, comm);
  }
  MPI_Allgatherv(in, 1, MPI_INT, out, (int[]){1, 1, 1}, places, MPI_INT, comm);
}

static void in_place(MPI_Comm comm) {
  MPI_Allreduce(rank == 1 ? MPI_IN_PLACE : in, out, 1, MPI_INT, MPI_SUM, comm);
}

static void own_block(MPI_Comm comm) {
  MPI_Allgather(in, 2, MPI_INT, out, 2, MPI_FLOAT, comm);
}

static void sign(MPI_Comm comm) {
  MPI_Allreduce(in, out, 1, rank == 0 ? MPI_UNSIGNED : MPI_INT, MPI_MAX, comm);
}

static void neighbors(MPI_Comm comm) {
  MPI_Comm ring;
  const int left = (rank + 2) % 3, right = (rank + 1) % 3, weight = 1;
  MPI_Dist_graph_create_adjacent(comm, 1, &left, &weight, 1, &right, &weight, MPI_INFO_NULL, 0,
                                 &ring);
  MPI_Neighbor_allgather(in, 2, MPI_INT, out, rank == 1 ? 3 : 2, MPI_INT, ring);
  MPI_Comm_free(&ring);
}

static void two_groups(MPI_Comm comm) {
  MPI_Comm half, both;
  MPI_Comm_split(comm, rank == 0, 0, &half);
  MPI_Intercomm_create(half, 0, comm, rank == 0, 7, &both);
  MPI_Bcast(in, 2, rank == 2 ? MPI_FLOAT : MPI_INT, rank == 0 ? MPI_ROOT : 0, both);
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

static void inversion(MPI_Comm comm) {
  if (rank != 0) MPI_Bcast(in, 1, MPI_INT, 0, comm);
  MPI_Bcast(in, 1, MPI_INT, 0, MPI_COMM_WORLD);
  if (rank == 0) MPI_Bcast(in, 1, MPI_INT, 0, comm);
}

static void long_freed(MPI_Comm comm) {
  for (int step = 0; step < 400; ++step) {
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    MPI_Barrier(copy);
    const int odd = rank == 1 && step == 100;
    MPI_Allreduce(in, out, 1, MPI_INT, step % 2 || odd ? MPI_MAX : MPI_SUM, copy);
    MPI_Comm_free(&copy);
  }
}

// More sets of communicators than the probe has room for.
static void many_groups(MPI_Comm comm) {
  MPI_Comm parent, child;
  for (int group = 0; group < 12; ++group) {
    MPI_Comm_dup(comm, &parent);
    for (int ordinal = 0; ordinal < 9; ++ordinal) {
      const int key = (rank * (1 + group % 2) + group / 2) % 3;
      MPI_Comm_split(parent, group >= 6 && rank == group / 2 % 3, key, &child);
      MPI_Comm_free(&child);
    }
    MPI_Comm_free(&parent);
  }
  for (int step = 0; step < 60; ++step) {
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &child);
    MPI_Scan(in, out, 1, MPI_INT, rank == 1 && step == 2 ? MPI_MAX : MPI_SUM, child);
    MPI_Comm_free(&child);
  }
}

static void give_up(MPI_Comm comm) {
  MPI_Barrier(comm);
}

static void error_path(MPI_Comm comm) {
  for (int step = 0; step < 100; ++step) {
    if (rank == 1 && step == 40) give_up(comm);
    MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, comm);
  }
}

static void crossed(MPI_Comm comm) {
  MPI_Request request;
  if (rank == 2) {
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
  MPI_Barrier(MPI_COMM_WORLD);
}

#define CASE(name) \
  { #name, name }

static const struct {
  const char* name;
  void (*run)(MPI_Comm);
} kCases[] = {CASE(old_operation), CASE(old_type),   CASE(varying_count), CASE(repeated),
              CASE(old_swap),      CASE(old_extra),  CASE(old_pair),      CASE(in_place),
              CASE(own_block),     CASE(sign),       CASE(neighbors),     CASE(two_groups),
              CASE(inversion),     CASE(long_freed), CASE(many_groups),   CASE(error_path),
              CASE(crossed)};

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int word = 1; word < argc; ++word) {
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (size_t at = 0; at < sizeof kCases / sizeof *kCases; ++at) {
      if (strcmp(argv[word], kCases[at].name) == 0) kCases[at].run(comm);
    }
    MPI_Barrier(MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
