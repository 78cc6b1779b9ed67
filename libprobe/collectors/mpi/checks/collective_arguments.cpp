#include "libprobe/collectors/mpi/checks/collective_arguments.hpp"

#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/accounting/collective_cursor.hpp"
#include "libprobe/collectors/mpi/checks/used_buffers.hpp"

namespace hpcdiag::probe::mpi::collectives {
namespace {

using format::CollectiveArguments;
using format::Shape;

// MPI_File_write_at_all is hashed as MPI_File_write_all. Libraries such as PnetCDF mix the two, and
// MPI implements one with the other.
uint32_t hash_of_name(const MpiFunction& spec) {
  static constinit std::array<uint32_t, 1024> known{};
  uint32_t& hash = known[spec.id % known.size()];
  if (const uint32_t found = observe(hash); found != 0 && spec.id < known.size()) return found;
  const std::string_view name = spec.name;
  const size_t at = name.find("_at_all");
  uint64_t sum = 0;
  for (size_t index = 0; index < name.size(); ++index) {
    if (index == at) index += std::string_view("_at").size();
    sum = format::scramble(sum + static_cast<unsigned char>(name[index]));
  }
  const uint32_t result = static_cast<uint32_t>(sum) | 1;
  if (spec.id < known.size()) publish(hash, result);
  return result;
}

uint64_t hash_of_grid(Arguments arguments) {
  constexpr Position kDimensions = 1;
  constexpr Position kSizes = 2;
  constexpr Position kPeriods = 3;
  constexpr int kMostDimensions = 64;
  const int dimensions = arguments.integer(kDimensions);
  auto hash = static_cast<uint64_t>(dimensions);
  if (arguments.address(kSizes) == nullptr || arguments.address(kPeriods) == nullptr) return hash;
  for (int at = 0; dimensions <= kMostDimensions && at < dimensions; ++at) {
    const auto size = static_cast<uint64_t>(arguments.integer_in_array(kSizes, at));
    hash = format::scramble(hash + 2 * size + (arguments.integer_in_array(kPeriods, at) != 0));
  }
  return hash;
}

// 1 for MPI_MODE_NOPRECEDE and 2 for MPI_MODE_NOSUCCEED: all members assert these, or none.
uint64_t shared_assertions(int mode) {
  return ((mode & constants().no_precede) != 0 ? 1 : 0) |
         ((mode & constants().no_succeed) != 0 ? 2 : 0);
}

// The argument that must be equal in a call which moves no data between the members.
std::optional<uint64_t> setting_of(Arguments arguments) {
  const MpiFunction& spec = arguments.spec;
  if (spec.action == Action::kFence) return shared_assertions(arguments.integer(spec.mode));
  if (spec.send || spec.receive) return std::nullopt;
  const std::string_view name = spec.name;
  if (name == "MPI_File_open") return static_cast<uint32_t>(arguments.integer(spec.mode));
  if (name == "MPI_File_set_atomicity") return arguments.integer(1) != 0 ? 1 : 0;
  if (name == "MPI_File_set_size" || name == "MPI_File_preallocate" ||
      name == "MPI_File_seek_shared") {
    return wide_integer(arguments, 1);
  }
  if (name == "MPI_Cart_create") return hash_of_grid(arguments);
  return std::nullopt;
}

bool is_pairwise(const MpiFunction& spec, const Peers& peers) {
  if (!spec.send) return false;
  if (spec.op != kAbsent && spec.root == kAbsent) return false;
  return peers.is_inter() || spec.shape == Shape::kNeighbors || spec.send.counts != kAbsent ||
         spec.receive.counts != kAbsent;
}

// MPI_Reduce_scatter lets a member that receives nothing differ, and scans say nothing of it.
bool needs_all_in_place(const MpiFunction& spec) {
  return spec.shape == Shape::kAllToAll && (spec.op == kAbsent || spec.receive.counts == kAbsent);
}

// MPI_Reduce_scatter's whole vector. On an intercommunicator, each group divides it as it likes.
Block reduced_vector(Arguments arguments, const Peers& peers, int32_t& hash_of_counts) {
  const BufferReader reader(arguments, arguments.spec.receive);
  Block whole;
  uint64_t hash = 0;
  for (int rank = 0; rank < peers.size(); ++rank) {
    const Block block = reader.block(rank);
    if (!block.known) return block;
    hash = format::scramble(hash + block.bytes);
    if (block.bytes != 0) whole = {whole.bytes + block.bytes, block.signature, block.index};
  }
  if (!peers.is_inter()) hash_of_counts = static_cast<int32_t>(hash);
  return whole;
}

bool differ(const Block& sent, const Block& expected) {
  if (!sent.known || !expected.known) return false;
  return sent.bytes != expected.bytes ||
         (format::is_typed(sent.signature) && format::is_typed(expected.signature) &&
          sent.signature->alike != expected.signature->alike);
}

// The block that every member sends or receives.
Block common_block(Arguments arguments, const Peers& peers, bool in_place, Described& call) {
  const MpiFunction& spec = arguments.spec;
  const auto read = [&](const BufferParameters& buffer) {
    return BufferReader(arguments, buffer).block(0);
  };
  if (spec.receive.counts != kAbsent) return reduced_vector(arguments, peers, call.arguments.root);
  if (spec.send.type == spec.receive.type) {
    Block block = read(spec.receive);
    if (peers.is_inter() && spec.send.count == kAbsent) block.bytes *= peers.size();
    return block;
  }
  const bool scatters = spec.shape == Shape::kOneToAll;
  if (spec.root != kAbsent && arguments.integer(spec.root) != peers.rank())
    return read(scatters ? spec.receive : spec.send);
  if (in_place) return read(scatters ? spec.send : spec.receive);
  call.sent = read(spec.send);
  call.expected = read(spec.receive);
  call.own_block_differs = differ(call.sent, call.expected);
  return scatters ? call.sent : call.expected;
}

void describe_data(Arguments arguments, Peers& peers, Described& call) {
  const MpiFunction& spec = arguments.spec;
  CollectiveArguments& found = call.arguments;
  const Position buffer = in_place_position(spec);
  const bool in_place = buffer != kAbsent && buffer_address(arguments, buffer).in_place;
  if (buffer != kAbsent && spec.op == kAbsent && !recognizes_in_place(arguments)) {
    found.flags |= found.kUnknownAmount | (is_pairwise(spec, peers) ? found.kPairwise : 0);
    call.pairs.sums.unknown = 1;
    return;
  }
  if (in_place && needs_all_in_place(spec)) found.flags |= found.kInPlace;
  if (is_pairwise(spec, peers)) {
    call.pairs = pair_totals(arguments, peers, in_place);
    found.flags |= found.kPairwise;
    if (call.pairs.sums.unknown != 0) found.flags |= found.kUnknownAmount;
    if (call.pairs.sums.with_bytes != 0) found.flags |= found.kPairsHaveBytes;
    return;
  }
  if (spec.op != kAbsent)
    found.op = datatypes::reduction_op(arguments.handle(ObjectKind::kOp, spec.op));
  const Block block = common_block(arguments, peers, in_place, call);
  if (!block.known) {
    found.flags |= found.kUnknownAmount;
  } else if (block.bytes == 0) {
    found = {.function = found.function};
  } else {
    found.bytes = block.bytes;
    found.signature = block.index;
  }
}

}  // namespace

Described describe(Arguments arguments, Peers& peers) {
  const MpiFunction& spec = arguments.spec;
  Described call;
  CollectiveArguments& found = call.arguments;
  found.function = hash_of_name(spec);
  if (spec.root != kAbsent && !peers.is_inter()) found.root = arguments.integer(spec.root);
  if (spec.category == CallCategory::kCollective) {
    if (spec.send) describe_data(arguments, peers, call);
  } else if (const std::optional<uint64_t> setting = setting_of(arguments)) {
    found.bytes = *setting;
    found.flags |= found.kSetting;
  }
  found.unpack_values(found.packed_values());  // cuts both to what a slot holds
  return call;
}

}  // namespace hpcdiag::probe::mpi::collectives
