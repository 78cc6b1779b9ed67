#include "libprobe/collectors/mpi/checks/buffers/call_buffers.hpp"

#include <optional>

#include "libprobe/base/per_thread.hpp"
#include "libprobe/collectors/mpi/abi/special_buffers.hpp"
#include "libprobe/collectors/mpi/abi/topology.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/collectors/mpi/checks/used_buffers.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::Shape;

constexpr size_t kMostPieces = 32;                    // of one buffer
constexpr int64_t kMostLentBytes = int64_t{1} << 46;  // more stands for the whole address space

// Nothing for another compiler's descriptor, whose strides are not known.
std::optional<Descriptor> read_descriptor(const void* address) {
  struct Gfortran {
    uintptr_t base;
    int64_t offset;
    uint64_t element_bytes;
    int32_t version;
    uint8_t rank;
    uint8_t type;  // 1 to 4 are as in MpiBufferRecord::Described
    int16_t attribute;
  };
  struct Dimension {
    int64_t stride;
    int64_t lower;
    int64_t upper;
  };
  const auto& given = *static_cast<const Gfortran*>(address);
  if (given.version != 0 || given.rank > 15 || given.type == 0 || given.type > 12) return {};
  Descriptor found;
  if (given.type <= 4) found.type = static_cast<format::MpiBufferRecord::Described>(given.type);
  found.element_bytes = static_cast<uint32_t>(given.element_bytes);
  if (given.rank == 0) return found;
  const auto* span = reinterpret_cast<const uint64_t*>(&given + 1);
  found.has_gaps = *span != given.element_bytes;
  int64_t elements = 1;
  for (const Dimension& each :
       std::span(reinterpret_cast<const Dimension*>(span + 1), given.rank)) {
    const int64_t extent = std::max<int64_t>(each.upper - each.lower + 1, 0);
    found.has_gaps = found.has_gaps || (extent > 1 && each.stride != elements);
    elements *= extent;
  }
  found.bytes = elements * given.element_bytes;
  return found;
}

struct Storage {
  std::array<CallBuffer, 3> buffers;
  std::array<std::array<Layout, kMostPieces>, 3> pieces;
  Array<int> neighbors;
};

// The peers for which a buffer has a block each.
struct Peers {
  int count = 1;
  uint64_t absent = 0;  // a bit for each that is MPI_PROC_NULL
};

uint64_t absent_among(std::span<const int> ranks) {
  uint64_t absent = 0;
  for (size_t at = 0; at < std::min<size_t>(ranks.size(), 64); ++at)
    absent |= uint64_t{ranks[at] < 0} << at;
  return absent;
}

class Finder {
 public:
  Finder(const CheckedCall& call, Storage& storage)
      : call_(call), arguments_(call.arguments), spec_(call.arguments.spec), storage_(storage) {}

  std::span<const CallBuffer> find() {
    const UsedBuffers used = used_buffers(call_);
    if (lends_memory(spec_)) {
      add_lent_memory();
    } else if (spec_.category != CallCategory::kCollective) {
      add_plain(used);
    } else if (call_.communicator != nullptr && recognizes_in_place(arguments_)) {
      add_collective(used, call_.communicator->record());
    }
    return {storage_.buffers.data(), count_};
  }

 private:
  Handle type_of(const BufferParameters& buffer, int peer) const {
    return block_type(arguments_, buffer, peer);
  }

  // Only where it lies is of interest, so it has no datatype.
  void add_lent_memory() {
    const int64_t bytes = size_argument(arguments_, spec_.size);
    if (bytes <= 0 || bytes > kMostLentBytes || !open({.buffer = spec_.base}, false)) return;
    keep(Layout::contiguous(storage_.buffers[count_].address, bytes), 0);
    close();
  }

  void add_plain(UsedBuffers used) {
    const auto elements = [this](const BufferParameters& buffer) {
      const int64_t count = block_count(arguments_, buffer, 0);
      return spec_.partitions == kAbsent ? count : count * arguments_.integer(spec_.partitions);
    };
    const bool receives = used.receive.blocks != 0;
    if (used.send.blocks != 0 && !(receives && spec_.send.buffer == spec_.receive.buffer))
      add(spec_.send, false, elements(spec_.send));
    if (spec_.comparebuf != kAbsent && receives)
      add({.buffer = spec_.comparebuf, .type = spec_.send.type}, false, 1);
    if (receives) add(spec_.receive, true, elements(spec_.receive));
  }

  void add_collective(UsedBuffers used, const format::MpiCommunicatorRecord& members) {
    if (scatters_result(spec_)) return add_reduce_scatter(members);
    bool is_written = false;
    if (spec_.root != kAbsent && spec_.send.buffer == spec_.receive.buffer) {
      const int root = arguments_.integer(spec_.root);
      is_written = root >= 0 && (members.remote_size != 0 || root != members.rank);
    }
    query::NeighborRanks neighbors;
    if (spec_.shape == Shape::kNeighbors) {
      const Handle comm = arguments_.handle(ObjectKind::kCommunicator, spec_.comm);
      neighbors = query::neighbor_ranks(comm, storage_.neighbors).value_or(neighbors);
    }
    add_blocks(spec_.send, is_written,
               {used.send.blocks, spec_.per_peer ? absent_among(neighbors.destinations) : 0});
    add_blocks(spec_.receive, true, {used.receive.blocks, absent_among(neighbors.sources)});
  }

  void add_reduce_scatter(const format::MpiCommunicatorRecord& members) {
    const BufferParameters& result = spec_.receive;
    if (result.counts != kAbsent && arguments_.address(result.counts) == nullptr) return;
    const auto count_of = [&](int rank) { return block_count(arguments_, result, rank); };
    int64_t total = 0;
    for (int rank = 0; rank < members.size; ++rank) total += count_of(rank);
    add(spec_.send, false, total);
    add(result, true,
        buffer_address(arguments_, spec_.send.buffer).in_place ? total : count_of(members.rank));
  }

  void add(const BufferParameters& buffer, bool is_written, int64_t count) {
    if (count <= 0 || !open(buffer, is_written)) return;
    add_piece(type_of(buffer, 0), count, 0);
    close();
  }

  void add_blocks(const BufferParameters& buffer, bool is_written, Peers peers) {
    if (peers.count == 0) return;
    const bool varies = buffer.counts != kAbsent;
    if (!varies && peers.absent == 0)
      return add(buffer, is_written, arguments_.count(buffer.count) * peers.count);
    if (!open(buffer, is_written)) return;
    const bool in_bytes = buffer.types != kAbsent;
    const int64_t extent = in_bytes ? 1 : datatypes::find(type_of(buffer, 0)).extent;
    int64_t first = 0;  // these are of the blocks that follow each other so far
    int64_t elements = 0;
    for (int peer = 0; peer < peers.count && pieces_ < kMostPieces; ++peer) {
      const int64_t count = block_count(arguments_, buffer, peer);
      if (count <= 0 || (peer < 64 && (peers.absent >> peer & 1) != 0)) continue;
      const int64_t place = varies ? block_displacement(arguments_, buffer, peer) : peer * count;
      if (in_bytes) {
        add_piece(type_of(buffer, peer), count, place);
      } else if (elements != 0 && place == first + elements) {
        elements += count;
      } else {
        if (elements != 0) add_piece(type_of(buffer, 0), elements, first * extent);
        first = place;
        elements = count;
      }
    }
    if (elements != 0) add_piece(type_of(buffer, 0), elements, first * extent);
    close();
  }

  bool open(const BufferParameters& buffer, bool is_written) {
    if (!buffer.has_type() && buffer.buffer != spec_.base) return false;
    const BufferAddress given = buffer_address(arguments_, buffer.buffer);
    if (given.in_place) return false;
    for (const Position array : {buffer.counts, buffer.displacements, buffer.types}) {
      if (array != kAbsent && arguments_.address(array) == nullptr) return false;
    }
    CallBuffer& opened = storage_.buffers[count_];
    opened = {};
    opened.position = buffer.buffer;
    opened.is_written = is_written;
    opened.may_be_short =
        is_written && spec_.receives_message() && spec_.send.buffer != buffer.buffer;
    pieces_ = 0;
    opened.address = given.address;
    if (given.address == 0 || !arguments_.entry().descriptors) return true;
    const std::optional descriptor = read_descriptor(arguments_.address(buffer.buffer));
    opened.descriptor = descriptor.value_or(Descriptor{});
    return descriptor.has_value();
  }

  void add_piece(Handle type, int64_t count, int64_t offset) {
    keep(layout_of(type, count, storage_.buffers[count_].address + offset), type);
  }

  void keep(const Layout& layout, Handle type) {
    constexpr int64_t kLowestAddress = 4096;  // below it is a null buffer, which is invalid
    CallBuffer& buffer = storage_.buffers[count_];
    if (layout.empty() || layout.low() < kLowestAddress || pieces_ == kMostPieces) return;
    if (pieces_ == 0 || static_cast<uintptr_t>(layout.low()) < buffer.low) {
      buffer.type = type;
      buffer.low = layout.low();
    }
    storage_.pieces[count_][pieces_++] = layout;
  }

  void close() {
    if (pieces_ == 0) return;
    CallBuffer& buffer = storage_.buffers[count_];
    const std::span pieces(storage_.pieces[count_++].data(), pieces_);
    std::ranges::sort(pieces, {}, &Layout::low);
    buffer.pieces = pieces;
    buffer.frame = frame_holding(buffer.low);
    if (!buffer.frame) buffer.block = heap_block_holding(buffer.low);
  }

  const CheckedCall& call_;
  Arguments arguments_;
  const MpiFunction& spec_;
  Storage& storage_;
  size_t count_ = 0;
  size_t pieces_ = 0;  // of the open buffer
};

}  // namespace

std::span<const CallBuffer> buffers_of(const CheckedCall& call) {
  Storage* storage = PerThread<Storage>::get();
  return storage == nullptr ? std::span<const CallBuffer>() : Finder(call, *storage).find();
}

}  // namespace hpcdiag::probe::mpi
