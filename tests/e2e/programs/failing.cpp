// usage: failing HOW
// As failing.c, for C++.
#include <mpi.h>

#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace mesh {

struct Located {
  virtual ~Located() = default;
  int cell = 0;
};

struct Tangled : Located, std::exception {
  const char* what() const noexcept override { return "cell 7 is inverted; password=hunter2"; }
};

}  // namespace mesh

int main(int argc, char** argv) {
  const std::string how = argv[1];
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 1) {
    const std::vector<int> cells(3);
    if (how == "range") rank = cells.at(5);   // at: range
    if (how == "own") throw mesh::Tangled();  // at: own
    if (how == "in-thread") {
      std::thread([] { throw std::runtime_error("no mesh"); }).join();  // at: in-thread
    }
    try {
      throw std::invalid_argument("negative step");
    } catch (const std::exception&) {
      MPI_Abort(MPI_COMM_WORLD, 2);  // at: caught
    }
  }
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
}
