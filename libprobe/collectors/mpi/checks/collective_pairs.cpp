#include "libprobe/collectors/mpi/checks/collective_pairs.hpp"

#include "libprobe/collectors/mpi/checks/used_buffers.hpp"

namespace hpcdiag::probe::mpi::collectives {
namespace {

using format::Shape;

constexpr Block kUnknown{.known = false};

Block element_of(Handle handle) {
  const Datatype type = datatypes::find(handle);
  if (!type.exists()) return kUnknown;
  return {static_cast<uint64_t>(type.bytes), type.signature,
          static_cast<uint16_t>(type.signature_index)};
}

// One direction of a rank's transfers.
class Transfers {
 public:
  // `peer_weight` is the other end's.
  void add(const Block& block, uint64_t peer_weight) {
    total.known = total.known && block.known;
    if (block.bytes == 0) return;
    total = {total.bytes + block.bytes, block.signature, block.index, total.known};
    squares += block.bytes * block.bytes;
    by_peer += block.bytes * peer_weight;
    if (format::is_typed(block.signature)) {
      by_type += block.bytes * peer_weight * block.signature->alike;
    } else {
      has_bytes = true;
    }
  }

  Block total;
  uint64_t squares = 0;
  uint64_t by_peer = 0;
  uint64_t by_type = 0;
  bool has_bytes = false;
};

class PairAdder {
 public:
  PairAdder(Arguments arguments, Peers& peers, bool in_place)
      : arguments_(arguments), spec_(arguments.spec), peers_(peers), in_place_(in_place) {}

  PairTotals add_all() {
    if (spec_.shape == Shape::kNeighbors) {
      add_neighbors();
    } else if (spec_.root != kAbsent) {
      add_rooted(arguments_.integer(spec_.root));
    } else {
      add_all_to_all();
    }
    return totals();
  }

 private:
  void send(int peer, const Block& block) {
    sent_.add(block, block.bytes == 0 ? 0 : format::receiver_weight(peers_.member(peer)));
  }
  void expect(int peer, const Block& block) {
    expected_.add(block, block.bytes == 0 ? 0 : format::sender_weight(peers_.member(peer)));
  }

  void add_neighbors() {
    const auto neighbors =
        peers_.neighbors(arguments_.handle(ObjectKind::kCommunicator, spec_.comm));
    if (!neighbors) return send(0, kUnknown);
    const BufferReader sending(arguments_, spec_.send);
    const BufferReader receiving(arguments_, spec_.receive);
    for (int at = 0; const int peer : neighbors->destinations) {
      if (peer >= 0) send(peer, sending.block(at));
      ++at;
    }
    for (int at = 0; const int peer : neighbors->sources) {
      if (peer >= 0) expect(peer, receiving.block(at));
      ++at;
    }
  }

  void add_rooted(int root) {
    if (peers_.is_inter() && root == abi.proc_null) return;
    const bool scatters = spec_.shape == Shape::kOneToAll;
    const bool is_root = peers_.is_inter() ? root < 0 : root == peers_.rank();
    const bool keeps_own = is_root && in_place_;
    if (is_root) {
      const BufferReader reader(arguments_, scatters ? spec_.send : spec_.receive);
      for (int peer = 0; peer < peers_.count(); ++peer) {
        if (keeps_own && peer == root) continue;
        scatters ? send(peer, reader.block(peer)) : expect(peer, reader.block(peer));
      }
    }
    if (keeps_own || (is_root && peers_.is_inter())) return;
    const Block own = BufferReader(arguments_, scatters ? spec_.receive : spec_.send).block(0);
    scatters ? expect(root, own) : send(root, own);
  }

  void add_all_to_all() {
    const BufferReader receiving(arguments_, spec_.receive);
    const BufferReader sending(arguments_, in_place_ ? spec_.receive : spec_.send);
    const Block for_all = spec_.per_peer ? Block{} : sending.block(peers_.rank());
    for (int peer = 0; peer < peers_.count(); ++peer) {
      send(peer, spec_.per_peer ? sending.block(peer) : for_all);
      expect(peer, receiving.block(peer));
    }
  }

  PairTotals totals() const {
    const uint64_t as_sender = format::sender_weight(peers_.own_member());
    const uint64_t as_receiver = format::receiver_weight(peers_.own_member());
    const uint64_t sent = sent_.total.bytes;
    const uint64_t expected = expected_.total.bytes;
    return {{.bytes = sent - expected,
             .squares = sent_.squares - expected_.squares,
             .by_sender = sent * as_sender - expected_.by_peer,
             .by_receiver = sent_.by_peer - expected * as_receiver,
             .pairs = {sent_.by_peer * as_sender - expected_.by_peer * as_receiver},
             .types = {(sent_.by_type * as_sender - expected_.by_type * as_receiver) * op_weight()},
             .with_bytes = sent_.has_bytes || expected_.has_bytes ? 1U : 0U,
             .unknown = sent_.total.known && expected_.total.known ? 0U : 1U},
            sent_.total,
            expected_.total};
  }

  // Of an MPI_Reduce on an intercommunicator, where some members need not pass the operation.
  uint64_t op_weight() const {
    if (spec_.op == kAbsent || sent_.total.bytes + expected_.total.bytes == 0) return 1;
    const auto op = datatypes::reduction_op(arguments_.handle(ObjectKind::kOp, spec_.op));
    return format::scramble(static_cast<uint64_t>(op)) | 1;
  }

  Arguments arguments_;
  const MpiFunction& spec_;
  Peers& peers_;
  bool in_place_;
  Transfers sent_;
  Transfers expected_;
};

}  // namespace

BufferReader::BufferReader(Arguments arguments, const BufferParameters& buffer)
    : arguments_(arguments), buffer_(buffer) {
  if (buffer.type != kAbsent) element_ = element_of(block_type(arguments, buffer, 0));
}

Block BufferReader::block(int at) const {
  const bool varies = buffer_.counts != kAbsent;
  if (varies && arguments_.address(buffer_.counts) == nullptr) return kUnknown;
  const int64_t count = block_count(arguments_, buffer_, at);
  if (count <= 0) return count == 0 ? Block{} : kUnknown;
  Block block = element_;
  if (buffer_.types != kAbsent) {
    if (arguments_.address(buffer_.types) == nullptr) return kUnknown;
    block = element_of(block_type(arguments_, buffer_, at));
  }
  block.bytes *= count;
  return block.known && block.bytes == 0 ? Block{} : block;
}

void Peers::reset(const Communicator& communicator) {
  record_ = &communicator.record();
  is_second_ = communicator.is_second_group();
  neighbors_.reset();
}

std::optional<query::NeighborRanks> Peers::neighbors(Handle comm) {
  if (neighbors_) return neighbors_;
  const InsideProbe inside;
  if (!is_inter()) neighbors_ = query::neighbor_ranks(comm, ranks_);
  return neighbors_;
}

PairTotals pair_totals(Arguments arguments, Peers& peers, bool in_place) {
  return PairAdder(arguments, peers, in_place).add_all();
}

}  // namespace hpcdiag::probe::mpi::collectives
