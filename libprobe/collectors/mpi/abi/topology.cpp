#include "libprobe/collectors/mpi/abi/topology.hpp"

#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/loader/lookup_scope.hpp"

namespace hpcdiag::probe::mpi::query {
namespace {

struct TopologyFunctions {
  int (*cart_shift)(Handle, int, int, int*, int*);
  int (*graph_neighbors)(Handle, int, int, int*);
  int (*dist_graph_neighbors)(Handle, int, int*, int*, int, int*, int*);
  bool complete;
} topology_pmpi;

}  // namespace

void prepare_topology(const Library& mpi) {
  const LookupScope scope(mpi.address());
  const auto find = [&scope]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(scope.find(symbol));
    return function != nullptr;
  };
  TopologyFunctions& all = topology_pmpi;
  all.complete = find(all.cart_shift, "PMPI_Cart_shift") &&
                 find(all.graph_neighbors, "PMPI_Graph_neighbors") &&
                 find(all.dist_graph_neighbors, "PMPI_Dist_graph_neighbors");
}

std::optional<NeighborRanks> neighbor_ranks(Handle comm, Array<int>& storage) {
  const int kind = topology_pmpi.complete ? topology(comm) : -1;
  if (kind <= 0) return std::nullopt;
  const auto [in, out] = neighbors(comm);
  const size_t count = static_cast<size_t>(in) + static_cast<size_t>(out);
  if (!storage.grow_to(2 * count + 1)) return std::nullopt;
  int* ranks = storage.begin();
  const std::span<const int> sources(ranks, in);
  if (kind == abi.cartesian_topology) {
    for (int at = 0; at < in; at += 2)
      topology_pmpi.cart_shift(comm, at / 2, 1, &ranks[at], &ranks[at + 1]);
  } else if (kind == abi.graph_topology) {
    topology_pmpi.graph_neighbors(comm, rank(comm), in, ranks);
  } else {
    int* weights = ranks + count;
    topology_pmpi.dist_graph_neighbors(comm, in, ranks, weights, out, ranks + in, weights + in);
    return NeighborRanks{sources, {ranks + in, static_cast<size_t>(out)}};
  }
  return NeighborRanks{sources, sources};
}

}  // namespace hpcdiag::probe::mpi::query
