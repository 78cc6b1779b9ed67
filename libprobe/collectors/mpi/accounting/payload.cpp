#include "libprobe/collectors/mpi/accounting/payload.hpp"

#include "libprobe/collectors/mpi/abi/queries.hpp"

namespace hpcdiag::probe::mpi {
namespace {

// The size of one buffer of a collective.
class BufferSize {
 public:
  BufferSize(const Arguments& arguments, TypeSizeCache& type_size, const BufferParameters& buffer)
      : arguments_(arguments), type_size_(type_size), buffer_(buffer) {}

  bool varies() const { return buffer_.counts != kAbsent; }

  uint64_t bytes_for(int peer) const {
    const int64_t count = varies() ? arguments_.count_in_array(buffer_.counts, peer)
                                   : arguments_.count(buffer_.count);
    // With a count of 0 the datatype need not be valid.
    return count <= 0 ? 0 : count * type_size_.bytes(type_for(peer));
  }

  uint64_t bytes_for_all(int peers) const {
    if (!varies()) return peers == 0 ? 0 : peers * bytes_for(0);
    uint64_t bytes = 0;
    for (int peer = 0; peer < peers; ++peer) bytes += bytes_for(peer);
    return bytes;
  }

 private:
  Handle type_for(int peer) const {
    constexpr auto kKind = ObjectKind::kDatatype;
    if (buffer_.type != kAbsent) return arguments_.handle(kKind, buffer_.type);
    return arguments_.handle_at(kKind, arguments_.variable(kKind, buffer_.types, peer));
  }

  const Arguments& arguments_;
  TypeSizeCache& type_size_;
  const BufferParameters& buffer_;
};

}  // namespace

uint64_t collective_bytes(Arguments arguments, TypeSizeCache& type_size) {
  const MpiFunction& spec = arguments.spec;
  // MPI_ROOT and MPI_PROC_NULL, on an intercommunicator: the other group has the data.
  if (spec.root != kAbsent && arguments.integer(spec.root) < 0) return 0;
  const Handle comm = arguments.handle(ObjectKind::kCommunicator, spec.comm);
  // The root of a gather or scatter may pass MPI_IN_PLACE for the buffer that the others count.
  const bool as_root = spec.root != kAbsent && spec.send.type != spec.receive.type &&
                       !query::is_inter(comm) && arguments.integer(spec.root) == query::rank(comm);
  const BufferParameters& of_root =
      spec.shape == format::Shape::kAllToOne ? spec.receive : spec.send;
  const BufferSize data(arguments, type_size, as_root ? of_root : counted_buffer(spec));
  if (spec.per_peer) {
    return data.bytes_for_all(spec.shape == format::Shape::kNeighbors
                                  ? query::neighbors(comm).outgoing
                                  : query::peers(comm));
  }
  return data.bytes_for(data.varies() && !query::is_inter(comm) ? query::rank(comm) : 0);
}

}  // namespace hpcdiag::probe::mpi
