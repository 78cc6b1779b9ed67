// The halo exchange waits for its sends, and so needs no barrier.
#include <mpi.h>

#include <array>

class Halo {
 public:
  Halo(int left, int right) : left_(left), right_(right) {}

  void exchange() {
    MPI_Comm comm = MPI_COMM_WORLD;
    std::array<MPI_Request, 4> requests{};
    MPI_Irecv(&from_right_, 1, MPI_DOUBLE, right_, 0, comm, &requests[0]);
    MPI_Irecv(&from_left_, 1, MPI_DOUBLE, left_, 1, comm, &requests[1]);
    MPI_Isend(&edge_, 1, MPI_DOUBLE, left_, 0, comm, &requests[2]);
    MPI_Isend(&edge_, 1, MPI_DOUBLE, right_, 1, comm, &requests[3]);
    MPI_Waitall(4, requests.data(), MPI_STATUSES_IGNORE);
    edge_ = (from_left_ + from_right_) / 2;
  }

 private:
  int left_;
  int right_;
  double edge_ = 1;
  double from_left_ = 0;
  double from_right_ = 0;
};

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  Halo halo((rank + size - 1) % size, (rank + 1) % size);
  for (int step = 0; step < 50; ++step) halo.exchange();
  MPI_Finalize();
}
