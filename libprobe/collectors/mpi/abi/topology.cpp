#include "libprobe/collectors/mpi/abi/topology.hpp"

#include "libprobe/collectors/mpi/abi/queries.hpp"
#include "libprobe/loader/lookup_scope.hpp"

namespace hpcdiag::probe::mpi::query {
namespace {

struct TopologyFunctions {
  int (*topo_test)(Handle, int*);
  int (*cartdim_get)(Handle, int*);
  int (*cart_shift)(Handle, int, int, int*, int*);
  int (*graph_neighbors_count)(Handle, int, int*);
  int (*graph_neighbors)(Handle, int, int, int*);
  int (*dist_graph_neighbors_count)(Handle, int*, int*, int*);
  int (*dist_graph_neighbors)(Handle, int, int*, int*, int, int*, int*);
  bool complete;
} topology_pmpi;

std::optional<NeighborRanks> in_grid(Handle comm, Array<int>& storage) {
  int dimensions = 0;
  topology_pmpi.cartdim_get(comm, &dimensions);
  const size_t count = 2 * static_cast<size_t>(dimensions);
  if (!storage.grow_to(count)) return std::nullopt;
  for (size_t at = 0; at < count; at += 2)
    topology_pmpi.cart_shift(comm, static_cast<int>(at / 2), 1, &storage[at], &storage[at + 1]);
  return NeighborRanks{{storage.begin(), count}, {storage.begin(), count}};
}

std::optional<NeighborRanks> in_graph(Handle comm, Array<int>& storage) {
  int neighbors = 0;
  topology_pmpi.graph_neighbors_count(comm, rank(comm), &neighbors);
  const auto count = static_cast<size_t>(neighbors);
  if (!storage.grow_to(count + 1)) return std::nullopt;
  topology_pmpi.graph_neighbors(comm, rank(comm), neighbors, storage.begin());
  return NeighborRanks{{storage.begin(), count}, {storage.begin(), count}};
}

std::optional<NeighborRanks> in_distributed_graph(Handle comm, Array<int>& storage) {
  int in = 0;
  int out = 0;
  int weighted = 0;
  topology_pmpi.dist_graph_neighbors_count(comm, &in, &out, &weighted);
  const size_t count = static_cast<size_t>(in) + static_cast<size_t>(out);
  if (!storage.grow_to(2 * count + 1)) return std::nullopt;
  int* ranks = storage.begin();
  int* weights = ranks + count;
  topology_pmpi.dist_graph_neighbors(comm, in, ranks, weights, out, ranks + in, weights + in);
  return NeighborRanks{{ranks, static_cast<size_t>(in)}, {ranks + in, static_cast<size_t>(out)}};
}

}  // namespace

void prepare_topology(const Library& mpi) {
  const LookupScope scope(mpi.address());
  const auto find = [&scope]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(scope.find(symbol));
    return function != nullptr;
  };
  TopologyFunctions& all = topology_pmpi;
  all.complete = find(all.topo_test, "PMPI_Topo_test") &&
                 find(all.cartdim_get, "PMPI_Cartdim_get") &&
                 find(all.cart_shift, "PMPI_Cart_shift") &&
                 find(all.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
                 find(all.graph_neighbors, "PMPI_Graph_neighbors") &&
                 find(all.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count") &&
                 find(all.dist_graph_neighbors, "PMPI_Dist_graph_neighbors");
}

std::optional<NeighborRanks> neighbor_ranks(Handle comm, Array<int>& storage) {
  int kind = -1;  // as is MPI_UNDEFINED
  if (topology_pmpi.complete) topology_pmpi.topo_test(comm, &kind);
  if (kind == abi.cartesian_topology) return in_grid(comm, storage);
  if (kind == abi.graph_topology) return in_graph(comm, storage);
  return kind < 0 ? std::nullopt : in_distributed_graph(comm, storage);
}

}  // namespace hpcdiag::probe::mpi::query
