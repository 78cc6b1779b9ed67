// On 3 ranks. Each comment gives the bytes that hpcdiag must count for the function, over all
// ranks. Arguments that MPI ignores are invalid, and must not be looked at.
#include <mpi.h>

#define WORLD MPI_COMM_WORLD
#define BAD ((MPI_Datatype)8)
static int out[64], in[64];

static void rooted(int root) {
  const int counts[] = {1, 2, 3}, places[] = {0, 8, 16};
  int rank;
  MPI_Comm_rank(WORLD, &rank);
  void* own = root ? MPI_IN_PLACE : out;
  MPI_Datatype leaf_type = root ? BAD : MPI_INT, root_type = root ? MPI_INT : BAD;
  const int* root_counts = root ? counts : 0;
  MPI_Bcast(in, 5, MPI_INT, 0, WORLD);                                                   // 60
  MPI_Gather(own, 2, leaf_type, in, 2, root_type, 0, WORLD);                             // 24
  MPI_Scatter(in, 3, root_type, own, 3, leaf_type, 0, WORLD);                            // 36
  MPI_Gatherv(own, rank + 1, leaf_type, in, root_counts, places, root_type, 0, WORLD);   // 24
  MPI_Scatterv(in, root_counts, places, root_type, own, rank + 1, leaf_type, 0, WORLD);  // 24
}

static void all_to_all(void) {
  const int counts[] = {1, 2, 3}, ones[] = {1, 1, 1}, places[] = {0, 8, 16};
  const MPI_Datatype types[] = {MPI_DOUBLE, MPI_DOUBLE, MPI_DOUBLE};
  MPI_Request request;
  MPI_Allgather(MPI_IN_PLACE, 9, BAD, in, 2, MPI_INT, WORLD);                   // 24
  MPI_Allgatherv(MPI_IN_PLACE, 9, BAD, in, counts, places, MPI_INT, WORLD);     // 24
  MPI_Alltoall(out, 2, MPI_INT, in, 2, MPI_INT, WORLD);                         // 72
  MPI_Alltoallv(out, ones, places, MPI_INT, in, ones, places, MPI_INT, WORLD);  // 36
  MPI_Alltoallw(out, ones, places, types, in, ones, places, types, WORLD);      // 72
  MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, WORLD);                 // 24
  MPI_Iscan(out, in, 4, MPI_INT, MPI_SUM, WORLD, &request);                     // 48
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void neighbors(int left, int right) {
  const int size = 3, periodic = 1, two = 2, zero = 0;
  MPI_Comm ring, chain;
  MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
  MPI_Dist_graph_create_adjacent(WORLD, 1, &left, &two, 1, &right, &two, MPI_INFO_NULL, 0, &chain);
  MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, ring);                        // 24
  MPI_Neighbor_alltoallv(out, &two, &zero, MPI_INT, in, &two, &zero, MPI_INT, chain);  // 24
  MPI_Comm_free(&ring);
  MPI_Comm_free(&chain);
}

static void point_to_point(int left, int right) {
  // The same handle comes back as a type of another size.
  for (int length = 1; length <= 2; ++length) {
    MPI_Datatype type;
    MPI_Request request;
    MPI_Type_contiguous(length, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Isend(out, 1, type, right, 0, WORLD, &request);            // 36
    MPI_Recv(in, 64, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);  // 36
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
  }
  MPI_Send(out, 8, MPI_INT, MPI_PROC_NULL, 0, WORLD);  // 0
}

static void one_sided(int right) {
  MPI_Win window;
  void* base;
  MPI_Win_allocate(64, 4, MPI_INFO_NULL, WORLD, &base, &window);
  MPI_Win_fence(0, window);
  MPI_Put(out, 4, MPI_INT, right, 0, 4, MPI_INT, window);         // 48
  MPI_Fetch_and_op(out, in, MPI_INT, right, 8, MPI_SUM, window);  // 12
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank);
  rooted(rank == 0);
  all_to_all();
  neighbors((rank + 2) % 3, (rank + 1) % 3);
  point_to_point((rank + 2) % 3, (rank + 1) % 3);
  one_sided((rank + 1) % 3);
  return MPI_Finalize();
}
