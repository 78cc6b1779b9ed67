// Rank 0 waits for a task that waits for a lock which rank 0's main thread holds.
#include <mpi.h>

#include <future>
#include <mutex>

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::mutex mutex;
  const auto task = [&mutex] {
    const std::lock_guard<std::mutex> inner(mutex);  // the lock
  };
  if (rank == 0) {
    const std::lock_guard<std::mutex> outer(mutex);
    std::async(std::launch::async, task).get();
  }
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
