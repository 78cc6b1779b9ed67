#include "libprobe/collectors/mpi/abi/queries.hpp"

#include <algorithm>

#include "libprobe/base/checks.hpp"
#include "libprobe/base/system.hpp"
#include "libprobe/loader/lookup_scope.hpp"

namespace hpcdiag::probe::mpi::query {
namespace {

using Ask = int (*)(int*);
using AskComm = int (*)(Handle, int*);

struct Functions {
  int (*get_library_version)(char*, int*);
  Ask initialized;
  Ask finalized;
  Ask query_thread;
  int (*comm_get_parent)(Handle*);
  AskComm comm_rank;
  AskComm comm_size;
  AskComm comm_test_inter;
  AskComm comm_remote_size;
  AskComm topo_test;
  AskComm cartdim_get;
  int (*cart_get)(Handle, int, int*, int*, int*);
  int (*comm_get_attr)(Handle, int, int**, int*);
  int (*graph_neighbors_count)(Handle, int, int*);
  int (*dist_graph_neighbors_count)(Handle, int*, int*, int*);
  int (*comm_group)(Handle, Handle*);
  int (*comm_remote_group)(Handle, Handle*);
  int (*win_get_group)(Handle, Handle*);
  int (*file_get_group)(Handle, Handle*);
  AskComm group_size;
  AskComm group_rank;
  int (*group_from_session_pset)(Handle, const char*, Handle*);
  int (*group_translate_ranks)(Handle, int, const int*, Handle, int*);
  int (*group_free)(Handle*);
  int (*type_size_x)(Handle, int64_t*);
  int (*type_get_extent_x)(Handle, int64_t*, int64_t*);
  int (*type_get_true_extent_x)(Handle, int64_t*, int64_t*);
  int (*type_get_name)(Handle, char*, int*);
  int (*type_get_envelope)(Handle, int*, int*, int*, int*);
  int (*type_get_envelope_c)(Handle, int64_t*, int64_t*, int64_t*, int64_t*, int*);
  int (*type_get_contents)(Handle, int, int, int, int*, int64_t*, void*);
  int (*type_get_contents_c)(Handle, int64_t, int64_t, int64_t, int64_t, int*, int64_t*, int64_t*,
                             void*);
  int (*type_free)(Handle*);
} pmpi;

template <class Function, class... Inputs>
int answer(Function function, Inputs... inputs) {
  check_may_block("MPI");
  int result = 0;
  function(inputs..., &result);
  return result;
}

bool find_world_group(Handle session, Handle& group) {
  if (session == 0) return pmpi.comm_group(abi.comm_world, &group) == 0;
  return pmpi.group_from_session_pset != nullptr &&
         pmpi.group_from_session_pset(session, "mpi://WORLD", &group) == 0;
}

bool find_group(GroupOf members, Handle& group) {
  auto* get = members.remote ? pmpi.comm_remote_group : pmpi.comm_group;
  if (members.kind == ObjectKind::kWindow) get = pmpi.win_get_group;
  if (members.kind == ObjectKind::kFile) get = pmpi.file_get_group;
  return get != nullptr && get(members.handle, &group) == 0;
}

}  // namespace

bool prepare(const Library& mpi) {
  const LookupScope scope(mpi.address());
  const auto find = [&scope]<class Function>(Function& function, const char* symbol) {
    function = reinterpret_cast<Function>(scope.find(symbol));
    return function != nullptr;
  };
  find(pmpi.cart_get, "PMPI_Cart_get");
  find(pmpi.comm_get_attr, "PMPI_Comm_get_attr");
  find(pmpi.group_from_session_pset, "PMPI_Group_from_session_pset");
  find(pmpi.win_get_group, "PMPI_Win_get_group");
  find(pmpi.file_get_group, "PMPI_File_get_group");
  find(pmpi.type_get_envelope_c, "PMPI_Type_get_envelope_c");
  find(pmpi.type_get_contents_c, "PMPI_Type_get_contents_c");
  find(pmpi.type_get_contents, "PMPI_Type_get_contents");
  find(pmpi.type_free, "PMPI_Type_free");
  return find(pmpi.get_library_version, "PMPI_Get_library_version") &&
         find(pmpi.initialized, "PMPI_Initialized") && find(pmpi.finalized, "PMPI_Finalized") &&
         find(pmpi.query_thread, "PMPI_Query_thread") &&
         find(pmpi.comm_get_parent, "PMPI_Comm_get_parent") &&
         find(pmpi.comm_rank, "PMPI_Comm_rank") && find(pmpi.comm_size, "PMPI_Comm_size") &&
         find(pmpi.comm_test_inter, "PMPI_Comm_test_inter") &&
         find(pmpi.comm_remote_size, "PMPI_Comm_remote_size") &&
         find(pmpi.topo_test, "PMPI_Topo_test") && find(pmpi.cartdim_get, "PMPI_Cartdim_get") &&
         find(pmpi.graph_neighbors_count, "PMPI_Graph_neighbors_count") &&
         find(pmpi.dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count") &&
         find(pmpi.comm_group, "PMPI_Comm_group") &&
         find(pmpi.comm_remote_group, "PMPI_Comm_remote_group") &&
         find(pmpi.group_size, "PMPI_Group_size") && find(pmpi.group_rank, "PMPI_Group_rank") &&
         find(pmpi.group_translate_ranks, "PMPI_Group_translate_ranks") &&
         find(pmpi.group_free, "PMPI_Group_free") && find(pmpi.type_size_x, "PMPI_Type_size_x") &&
         find(pmpi.type_get_extent_x, "PMPI_Type_get_extent_x") &&
         find(pmpi.type_get_true_extent_x, "PMPI_Type_get_true_extent_x") &&
         find(pmpi.type_get_name, "PMPI_Type_get_name") &&
         find(pmpi.type_get_envelope, "PMPI_Type_get_envelope");
}

std::string_view library_version(std::span<char> buffer) {
  answer(pmpi.get_library_version, buffer.data());
  std::string_view text = buffer.data();
  return take_until(text, '\n');
}

bool initialized() {
  return answer(pmpi.initialized) != 0;
}

bool finalized() {
  return answer(pmpi.finalized) != 0;
}

int thread_level() {
  return answer(pmpi.query_thread);
}

bool has_parent() {
  Handle parent = 0;  // an int handle fills its low half
  pmpi.comm_get_parent(&parent);
  return parent != abi[ObjectKind::kCommunicator].null;
}

int rank(Handle comm) {
  return answer(pmpi.comm_rank, comm);
}

int size(Handle comm) {
  return answer(pmpi.comm_size, comm);
}

bool is_inter(Handle comm) {
  return answer(pmpi.comm_test_inter, comm) != 0;
}

int peers(Handle comm) {
  return is_inter(comm) ? answer(pmpi.comm_remote_size, comm) : size(comm);
}

std::optional<int> world_attribute(int key) {
  int* value = nullptr;
  if (pmpi.comm_get_attr == nullptr || answer(pmpi.comm_get_attr, abi.comm_world, key, &value) == 0)
    return std::nullopt;
  return *value;
}

int topology(Handle comm) {
  return answer(pmpi.topo_test, comm);
}

Neighbors neighbors(Handle comm) {
  const int kind = topology(comm);
  Neighbors found;
  if (kind == abi.cartesian_topology) {
    found.incoming = found.outgoing = 2 * answer(pmpi.cartdim_get, comm);
  } else if (kind == abi.graph_topology) {
    found.incoming = found.outgoing = answer(pmpi.graph_neighbors_count, comm, rank(comm));
  } else if (kind > 0) {
    answer(pmpi.dist_graph_neighbors_count, comm, &found.incoming, &found.outgoing);
  }
  return found;
}

Grid grid(Handle comm) {
  Grid found{answer(pmpi.cartdim_get, comm)};
  found.periodic.fill(1);
  std::array<int, Grid::kMostDimensions> own{};
  if (found.dimensions <= Grid::kMostDimensions && pmpi.cart_get != nullptr)
    pmpi.cart_get(comm, found.dimensions, found.sizes.data(), found.periodic.data(), own.data());
  return found;
}

std::pair<int, int> place_in_world(Handle session) {
  Handle group = 0;
  if (!find_world_group(session, group)) return {-1, -1};
  const std::pair place(answer(pmpi.group_rank, group), answer(pmpi.group_size, group));
  pmpi.group_free(&group);
  return place;
}

void world_ranks(Handle session, GroupOf members, std::span<const int> ranks,
                 std::span<int> world) {
  std::fill(world.begin(), world.end(), -1);
  Handle group = 0;
  Handle world_group = 0;
  if (!find_group(members, group)) return;
  const int size = answer(pmpi.group_size, group);
  // A rank out of range would be a fatal error of the probe's making.
  const bool valid = std::all_of(ranks.begin(), ranks.end(),
                                 [size](int rank) { return rank >= 0 && rank < size; });
  if (valid && find_world_group(session, world_group)) {
    pmpi.group_translate_ranks(group, static_cast<int>(ranks.size()), ranks.data(), world_group,
                               world.data());
    pmpi.group_free(&world_group);
  }
  pmpi.group_free(&group);
}

int group_size(Handle group) {
  return answer(pmpi.group_size, group);
}

bool window_ranks(Handle group, std::span<const int> ranks, Handle window,
                  std::span<int> in_window) {
  if (ranks.empty()) return true;
  Handle members = 0;
  if (!find_group({ObjectKind::kWindow, window, false}, members)) return false;
  const int error = pmpi.group_translate_ranks(group, static_cast<int>(ranks.size()), ranks.data(),
                                               members, in_window.data());
  pmpi.group_free(&members);
  return error == 0;
}

uint64_t type_bytes(Handle type) {
  int64_t bytes = 0;
  if (type != abi[ObjectKind::kDatatype].null) pmpi.type_size_x(type, &bytes);
  return std::max<int64_t>(bytes, 0);
}

Extents extents(Handle type) {
  Extents found{};
  int64_t lower_bound = 0;
  pmpi.type_get_extent_x(type, &lower_bound, &found.extent);
  pmpi.type_get_true_extent_x(type, &found.true_lower_bound, &found.true_extent);
  return found;
}

std::string_view type_name(Handle type, std::span<char, kLongestName> buffer) {
  answer(pmpi.type_get_name, type, buffer.data());
  return buffer.data();
}

Envelope envelope(Handle type) {
  int combiner = 0;
  int64_t datatypes = 0;
  // The older function is an error on a type that was made with large counts.
  if (pmpi.type_get_envelope_c != nullptr) {
    int64_t unused = 0;
    combiner = answer(pmpi.type_get_envelope_c, type, &unused, &unused, &unused, &datatypes);
  } else {
    int unused = 0;
    int count = 0;
    combiner = answer(pmpi.type_get_envelope, type, &unused, &unused, &count);
    datatypes = count;
  }
  const auto& predefined = abi.predefined_combiners;
  return {std::find(predefined.begin(), predefined.end(), combiner) == predefined.end(), datatypes};
}

bool Contents::read(Handle type) {
  constexpr int64_t kMostArguments = 65536;
  const bool large = pmpi.type_get_envelope_c != nullptr && pmpi.type_get_contents_c != nullptr;
  if (pmpi.type_get_contents == nullptr || pmpi.type_free == nullptr) return false;
  int combiner = 0;
  if (large) {
    combiner =
        answer(pmpi.type_get_envelope_c, type, &integers_, &addresses_, &large_counts_, &types_);
  } else {
    std::array<int, 3> counts{};
    combiner = answer(pmpi.type_get_envelope, type, &counts[0], &counts[1], &counts[2]);
    integers_ = counts[0];
    addresses_ = counts[1];
    types_ = counts[2];
  }
  combiner_ = static_cast<Combiner>(combiner - abi.predefined_combiners[0]);
  const int64_t arguments = integers_ + addresses_ + large_counts_ + types_;
  if (arguments > kMostArguments || !words_.grow_to(arguments + 1)) return false;
  int64_t* addresses = words_.begin();
  if (large) {
    return pmpi.type_get_contents_c(type, integers_, addresses_, large_counts_, types_, integers(),
                                    addresses, addresses + addresses_, handles()) == 0;
  }
  return pmpi.type_get_contents(type, static_cast<int>(integers_), static_cast<int>(addresses_),
                                static_cast<int>(types_), integers(), addresses, handles()) == 0;
}

void Contents::free_types() {
  for (int64_t index = 0; index < types_; ++index) {
    Handle handle = type(index);
    if (envelope(handle).derived) pmpi.type_free(&handle);
  }
}

int64_t Contents::operator[](int64_t index) const {
  if (index < 0 || index >= integers_ + addresses_ + large_counts_) return 0;
  return index < integers_ ? integers()[index] : words_[index - integers_];
}

Handle Contents::type(int64_t index) const {
  if (abi[ObjectKind::kDatatype].is_address) return handles()[index];
  return reinterpret_cast<const uint32_t*>(handles())[index];
}

}  // namespace hpcdiag::probe::mpi::query
