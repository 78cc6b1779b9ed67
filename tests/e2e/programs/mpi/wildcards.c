// usage: wildcards safe | ordered | racy | starved [probe]
//
// On 3 ranks. A comment names the cause on each wildcard that races.
#include <mpi.h>
#include <string.h>

#define ANY MPI_ANY_SOURCE
#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank;
static int ranks;
static int steps;  // not a constant, or the compiler would unroll a call into several
static int data[8];
static MPI_Status status;

static void send_to(int peer, int tag) {
  MPI_Send(data + 7, 1, MPI_INT, peer, tag, WORLD);
}

static void receive_from(int peer, int tag) {
  MPI_Recv(data + 6, 1, MPI_INT, peer, tag, WORLD, IGNORE);
}

static void both_send(int tag) {
  if (rank != 0) send_to(0, tag);
}

// Whoever the wildcard did not take, so that the job ends.
static int other_source(void) {
  return 3 - status.MPI_SOURCE;
}

static void manager_with_workers(int tag) {
  for (int task = 0; task < 2 * steps && rank == 0; ++task) {
    MPI_Recv(data + task % 2, 1, MPI_INT, ANY, tag, WORLD, &status);
    send_to(status.MPI_SOURCE, tag);
  }
  for (int task = 0; task < steps && rank != 0; ++task) {
    send_to(0, tag);
    MPI_Recv(data, 1, MPI_INT, ANY, tag, WORLD, IGNORE);
  }
}

static void tasks_in_steps(int tag) {
  for (int step = 0; step < steps; ++step) {
    for (int peer = 1; peer < 3 && rank == 0; ++peer) send_to(peer, tag);
    for (int at = 0; at < ranks - 1 && rank == 0; ++at)
      MPI_Recv(data + at, 1, MPI_INT, ANY, tag, WORLD, IGNORE);
    if (rank != 0) receive_from(0, tag), send_to(0, tag);
  }
}

static void gathers_between_barriers(int tag) {
  for (int step = 0; step < steps; ++step) {
    for (int at = 0; at < ranks - 1 && rank == 0; ++at)
      MPI_Recv(data + at, 1, MPI_INT, ANY, tag, WORLD, IGNORE);
    if (rank != 0) send_to(0, tag);
    MPI_Barrier(WORLD);
  }
}

static void stream_with_headers(int tag) {
  for (int at = 0; at < 2 * steps && rank == 0; ++at) {
    MPI_Recv(data, 1, MPI_INT, ANY, tag, WORLD, &status);
    receive_from(status.MPI_SOURCE, tag);
  }
  for (int at = 0; at < 2 * steps && rank != 0; ++at) send_to(0, tag);
}

static void probed_stream(int tag) {
  for (int at = 0; at < 20 * steps && rank == 0; ++at) {
    MPI_Probe(ANY, tag, WORLD, &status);
    receive_from(status.MPI_SOURCE, tag);
  }
  for (int at = 0; at < 10 * steps && rank != 0; ++at) send_to(0, tag);
}

static void asks_before_it_names(int tag) {
  MPI_Request request;
  if (rank == 1) send_to(0, tag);
  if (rank == 2) receive_from(0, tag), send_to(0, tag);
  if (rank != 0) return;
  MPI_Recv(data, 1, MPI_INT, ANY, tag, WORLD, IGNORE);
  MPI_Irecv(data, 1, MPI_INT, 2, tag, WORLD, &request);
  send_to(2, tag);
  MPI_Wait(&request, IGNORE);
}

// Rank 2 sends only once the wildcard has taken rank 1's message.
static void ordered_by_senders(void) {
  MPI_Comm senders;
  MPI_Comm_split(WORLD, rank != 0, 0, &senders);
  if (rank == 1) MPI_Ssend(data, 1, MPI_INT, 0, 1, WORLD);
  MPI_Barrier(senders);
  if (rank == 2) send_to(0, 1);
  if (rank == 0) MPI_Recv(data, 1, MPI_INT, ANY, 1, WORLD, IGNORE), receive_from(2, 1);
  MPI_Comm_free(&senders);
}

static void racy(void) {
  MPI_Request requests[4];
  both_send(1);
  if (rank == 0) MPI_Recv(data, 1, MPI_INT, ANY, 1, WORLD, &status);  // named-source, blocking
  MPI_Bcast(data, 1, MPI_INT, 1, WORLD);
  if (rank == 0) receive_from(other_source(), 1);
  both_send(2);
  if (rank == 0) {
    MPI_Irecv(data, 1, MPI_INT, ANY, 2, WORLD, &requests[0]);  // named-source, pending
    for (int done = 0; !done;) MPI_Request_get_status(requests[0], &done, &status);
    MPI_Irecv(data + 1, 1, MPI_INT, other_source(), 2, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  both_send(3);
  if (rank == 0) {
    MPI_Probe(ANY, 3, WORLD, &status);  // named-source, probe
    receive_from(status.MPI_SOURCE, 3);
    receive_from(other_source(), 3);
  }
  MPI_Barrier(WORLD);
  both_send(4);
  if (rank == 0) {
    MPI_Recv(data, 1, MPI_INT, ANY, MPI_ANY_TAG, WORLD, IGNORE);  // other-data
    MPI_Recv(data, 1, MPI_INT, ANY, 4, WORLD, IGNORE);
  }
  MPI_Barrier(WORLD);
  for (int step = 0; step < steps; ++step) {
    for (int at = 0; at < ranks - 1 && rank == 0; ++at)
      MPI_Recv(data, 1, MPI_INT, ANY, 5, WORLD, IGNORE);  // next-step, reduced
    if (rank != 0) send_to(0, 5);
    MPI_Reduce(data, data + 1, 1, MPI_INT, MPI_SUM, 0, WORLD);
  }
  for (int step = 0; step < steps; ++step) {
    for (int at = 0; at < ranks - 1; ++at) {
      MPI_Irecv(data + at, 1, MPI_INT, ANY, 6, WORLD, &requests[at]);  // next-step, halo
      MPI_Isend(data + 7, 1, MPI_INT, (rank + 1 + at) % 3, 6, WORLD, &requests[2 + at]);
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
  }
}

static void starved(int probes) {
  both_send(1);
  if (rank != 0) return;
  MPI_Recv(data, 1, MPI_INT, ANY, 1, WORLD, &status);  // starved
  if (probes) MPI_Probe(status.MPI_SOURCE, 1, WORLD, IGNORE);
  receive_from(status.MPI_SOURCE, 1);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  steps = ranks + 1;
  if (strcmp(argv[1], "safe") == 0) {
    manager_with_workers(1);
    tasks_in_steps(2);
    gathers_between_barriers(3);
    stream_with_headers(4);
    probed_stream(5);
    asks_before_it_names(6);
  }
  if (strcmp(argv[1], "ordered") == 0) ordered_by_senders();
  if (strcmp(argv[1], "racy") == 0) racy();
  if (strcmp(argv[1], "starved") == 0) starved(argc > 2);
  MPI_Finalize();
  return 0;
}
