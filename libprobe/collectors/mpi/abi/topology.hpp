// Asks MPI for a rank's neighbours in a communicator's topology.
#pragma once

#include <optional>
#include <span>

#include "libprobe/base/storage.hpp"
#include "libprobe/collectors/mpi/abi/abi.hpp"

namespace hpcdiag::probe::mpi::query {

void prepare_topology(const Library& mpi);

// In the order of a neighbourhood collective's blocks. MPI_PROC_NULL is negative.
struct NeighborRanks {
  std::span<const int> sources;
  std::span<const int> destinations;
};

// The ranks are in `storage`. Nothing if the communicator has no topology, or memory has run out.
std::optional<NeighborRanks> neighbor_ranks(Handle comm, Array<int>& storage);

}  // namespace hpcdiag::probe::mpi::query
