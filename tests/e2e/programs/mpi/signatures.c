// usage: signatures CASES [MESSAGES]
//
// Rank 0 sends, and rank 1 receives. A comment "NAME send" or "NAME receive" marks each side of a
// pair that does not fit.
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int rank;
static int messages = 3000;
static double data[64];

// MPI_INT, then `second`.
static MPI_Datatype pair_with(MPI_Datatype second) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, second},
                         &type);
  MPI_Type_commit(&type);
  return type;
}

static void pass(int sent, MPI_Datatype sent_as, int room, MPI_Datatype received_as, int tag) {
  if (rank == 0) MPI_Send(data, sent, sent_as, 1, tag, WORLD);
  if (rank == 1) MPI_Recv(data, room, received_as, 0, tag, WORLD, IGNORE);
}

static void* pass_on_thread(void* type) {
  double own[2] = {0};
  for (int message = 0; message < 50; ++message) {
    // The threads take each other's messages, so only raw bytes can receive them.
    if (rank == 0) MPI_Send(own, 1, *(MPI_Datatype*)type, 1, 9, WORLD);
    if (rank == 1) MPI_Recv(own, 8, MPI_BYTE, 0, 9, WORLD, IGNORE);
  }
  return NULL;
}

static void legal(void) {
  MPI_Datatype pair = pair_with(MPI_DOUBLE), column;
  MPI_Type_vector(4, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  pass(1, column, 9, MPI_INT, 0);
  pass(3, MPI_INT, 1, column, 0);
  pass(1, MPI_INT, 1, pair, 0);
  pass(1, MPI_2INT, 2, MPI_INT, 0);
  pass(8, MPI_BYTE, 1, MPI_DOUBLE, 0);
  pass(2, MPI_INT, 8, MPI_PACKED, 0);
  for (int message = 0; message < 20; ++message) pass(0, MPI_INT, 1, MPI_DOUBLE, 0);
  MPI_Type_free(&pair);
  MPI_Type_free(&column);

  // Tags overtake each other, and wildcards end in another order than they were posted.
  MPI_Request requests[2];
  for (int step = 0; step < 100; ++step) {
    if (rank == 0) {
      MPI_Isend(data, 1, MPI_INT, 1, 1, WORLD, &requests[0]);
      MPI_Isend(data, 1, MPI_DOUBLE, 1, 2, WORLD, &requests[1]);
      MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
      MPI_Send(data, 1, MPI_INT, 1, 3, WORLD);
      MPI_Send(data, 1, MPI_DOUBLE, 1, 3, WORLD);
    } else {
      MPI_Recv(data, 1, MPI_DOUBLE, 0, 2, WORLD, IGNORE);
      MPI_Recv(data, 1, MPI_INT, 0, 1, WORLD, IGNORE);
      MPI_Irecv(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, &requests[0]);
      MPI_Irecv(data + 1, 1, MPI_DOUBLE, MPI_ANY_SOURCE, 3, WORLD, &requests[1]);
      MPI_Wait(&requests[1], IGNORE);
      MPI_Wait(&requests[0], IGNORE);
    }
  }

  // A cancelled receive has no partner, and a ready send finds its receive posted.
  if (rank == 1) {
    MPI_Irecv(data, 1, MPI_FLOAT, 0, 4, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], IGNORE);
    MPI_Irecv(data + 1, 1, MPI_INT, 0, 5, WORLD, &requests[0]);
  }
  MPI_Barrier(WORLD);
  pass(1, MPI_INT, 1, MPI_INT, 4);
  if (rank == 0) MPI_Rsend(data, 1, MPI_INT, 1, 5, WORLD);
  if (rank == 1) MPI_Wait(&requests[0], IGNORE);

  MPI_Datatype types[2] = {MPI_INT, MPI_DOUBLE};
  pthread_t thread;
  pthread_create(&thread, NULL, pass_on_thread, &types[0]);
  pass_on_thread(&types[1]);
  pthread_join(thread, NULL);

  // More tags than fit, which the ranks meet in opposite orders.
  MPI_Request many[64];
  for (int at = 0; at < 64; ++at) {
    const int tag = rank == 0 ? 100 + at : 163 - at;
    if (rank == 0) MPI_Isend(data + at, 1, types[tag % 2], 1, tag, WORLD, &many[at]);
    if (rank == 1) MPI_Irecv(data + at, 1, types[tag % 2], 0, tag, WORLD, &many[at]);
  }
  MPI_Waitall(64, many, MPI_STATUSES_IGNORE);
}

static void faulty_sends(void) {
  MPI_Request request;
  MPI_Datatype pair = pair_with(MPI_DOUBLE);
  MPI_Ssend(data, 2, pair, 1, 0, WORLD);                   // struct send
  MPI_Send_init(data, 2, MPI_INT, 1, 1, WORLD, &request);  // persistent send
  MPI_Start(&request);
  MPI_Wait(&request, IGNORE);
  MPI_Request_free(&request);
  MPI_Send(data, 2, MPI_INT, 1, 2, WORLD);   // wildcard send
  MPI_Send(data, 2, MPI_INT, 1, 3, WORLD);   // request send
  MPI_Send(data, 2, MPI_INT, 1, 4, WORLD);   // probe send
  MPI_Send(data, 2, MPI_INT, 1, 5, WORLD);   // sign send
  MPI_Send(data, 2, MPI_LONG, 1, 6, WORLD);  // name send
  MPI_Rsend(data, 1, MPI_INT, 1, 7, WORLD);  // ready send
  MPI_Barrier(WORLD);
  MPI_Sendrecv(data, 2, MPI_INT, 1, 8, data + 8, 2, MPI_INT, 1, 8, WORLD, IGNORE);  // both send
  MPI_Type_free(&pair);
}

static void faulty_receives(void) {
  MPI_Request request;
  MPI_Message message;
  MPI_Datatype pair = pair_with(MPI_LONG);
  MPI_Recv(data, 2, pair, 0, 0, WORLD, IGNORE);              // struct receive
  MPI_Recv_init(data, 2, MPI_FLOAT, 0, 1, WORLD, &request);  // persistent receive
  MPI_Start(&request);
  MPI_Wait(&request, IGNORE);
  MPI_Request_free(&request);
  MPI_Recv(data, 2, MPI_FLOAT, MPI_ANY_SOURCE, 2, WORLD, IGNORE);  // wildcard receive
  MPI_Irecv(data, 2, MPI_FLOAT, 0, MPI_ANY_TAG, WORLD, &request);  // request receive
  MPI_Wait(&request, IGNORE);
  MPI_Mprobe(0, 4, WORLD, &message, IGNORE);
  MPI_Mrecv(data, 2, MPI_FLOAT, &message, IGNORE);       // probe receive
  MPI_Recv(data, 2, MPI_UNSIGNED, 0, 5, WORLD, IGNORE);  // sign receive
  MPI_Recv(data, 2, MPI_INT64_T, 0, 6, WORLD, IGNORE);   // name receive
  MPI_Barrier(WORLD);
  MPI_Recv(data, 1, MPI_INT, 0, 7, WORLD, IGNORE);                    // ready receive
  MPI_Sendrecv(data, 2, MPI_INT, 0, 8, data + 8, 2, MPI_FLOAT, 0, 8,  // both receive
               WORLD, IGNORE);
  MPI_Type_free(&pair);
}

// Each rank sends to itself, so that the loop is tight on a busy machine too. The types alternate,
// and one message has the other's.
static void one_in_many(void) {
  const MPI_Datatype types[2] = {MPI_INT, MPI_FLOAT};
  for (int at = 0; at < messages && rank == 1; ++at) {
    MPI_Request request;
    const MPI_Datatype sent_as = types[at % 2 != 0 || at == messages - 100];
    MPI_Irecv(data, 1, types[at % 2], 1, 0, WORLD, &request);  // rare receive
    MPI_Send(data + 1, 1, sent_as, 1, 0, WORLD);               // rare send
    MPI_Wait(&request, IGNORE);
  }
}

static void tag_for_each_step(void) {
  for (int tag = 100; tag < 3000; ++tag) {
    const MPI_Datatype sent_as = tag == 2500 ? MPI_SHORT : MPI_INT;
    if (rank == 0) MPI_Send(data, 2, sent_as, 1, tag, WORLD);          // pooled send
    if (rank == 1) MPI_Recv(data, 2, MPI_INT, 0, tag, WORLD, IGNORE);  // pooled receive
  }
}

// Past the limits on tags and on datatypes. One message is never received.
static void beyond_comparison(void) {
  for (int tag = 100; tag < 140; ++tag) pass(1, MPI_INT, 1, MPI_INT, tag);
  if (rank == 0) MPI_Send(data, 1, MPI_DOUBLE, 1, 200, WORLD);
  for (int length = 1; length < 300; ++length) {
    static double from[512], to[512];
    MPI_Datatype type;
    MPI_Type_create_struct(2, (int[]){length, 1}, (MPI_Aint[]){0, 4000},
                           (MPI_Datatype[]){MPI_DOUBLE, MPI_INT}, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(from, 1, type, rank, 0, to, 1, type, rank, 0, WORLD, IGNORE);
    MPI_Type_free(&type);
  }
}

static void truncated(int source) {
  for (int step = 0; step < 20; ++step) pass(4, MPI_INT, 4, MPI_INT, 0);
  if (rank == 0) MPI_Send(data, 4, MPI_DOUBLE, 1, 0, WORLD);            // long send
  if (rank == 1) MPI_Recv(data, 4, MPI_INT, source, 0, WORLD, IGNORE);  // long receive
  MPI_Barrier(WORLD);
}

// The sender is ahead, with messages that no receive has been posted for.
static void killed(void) {
  pass(1, MPI_INT, 1, MPI_INT, 0);
  if (rank == 0) MPI_Send(data, 1, MPI_DOUBLE, 1, 0, WORLD);
  MPI_Barrier(WORLD);
  _exit(1);
}

int main(int argc, char** argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
  MPI_Comm_rank(WORLD, &rank);
  if (argc > 2) messages = atoi(argv[2]);
  if (strcmp(argv[1], "legal") == 0) legal();
  if (strcmp(argv[1], "faulty") == 0) {
    rank == 0 ? faulty_sends() : faulty_receives();
    one_in_many();
    tag_for_each_step();
  }
  if (strcmp(argv[1], "truncated") == 0) truncated(0);
  if (strcmp(argv[1], "truncated-any") == 0) truncated(MPI_ANY_SOURCE);
  if (strcmp(argv[1], "unseen") == 0) beyond_comparison();
  if (strcmp(argv[1], "killed") == 0) killed();
  MPI_Finalize();
  return 0;
}
