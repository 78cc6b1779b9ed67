// A C++ wrapper funnels a busy caller and a rare one through one MPI call. Only the rare one leaks.
#include <mpi.h>

namespace {

struct Channel {
  [[gnu::noinline]] void post(MPI_Request& request) {
    MPI_Isend(&value, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD, &request);
    ++posted;
  }
  int value = 0;
  int posted = 0;
};

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  Channel channel;
  MPI_Request busy = MPI_REQUEST_NULL;
  MPI_Request rare = MPI_REQUEST_NULL;
  for (int step = 0; step < 20; ++step) {
    for (int stage = 0; stage < 3000; ++stage) {
      channel.post(busy);
      MPI_Wait(&busy, MPI_STATUS_IGNORE);
    }
    channel.post(rare);  // leaks
  }
  return MPI_Finalize();
}
