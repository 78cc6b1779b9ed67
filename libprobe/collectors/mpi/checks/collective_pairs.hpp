// Adds up what a rank sends to each member, and expects from each, in a collective where those
// amounts may differ: see format::PairSums.
#pragma once

#include "libprobe/collectors/mpi/abi/topology.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/format/mpi_collectives.hpp"

namespace hpcdiag::probe::mpi::collectives {

// What a buffer has for one member.
struct Block {
  uint64_t bytes = 0;
  const format::MpiSignatureRecord* signature = nullptr;
  uint16_t index = format::CollectiveArguments::kNoSignature;  // of `signature`
  bool known = true;
};

class BufferReader {
 public:
  BufferReader(Arguments arguments, const BufferParameters& buffer);
  // `at` indexes the arrays of a v or w form.
  Block block(int at) const;

 private:
  Arguments arguments_;
  const BufferParameters& buffer_;
  Block element_;  // of the datatype, where there is just one
};

// The ranks that a communicator's collectives exchange data with.
class Peers {
 public:
  void reset(const Communicator& communicator);

  bool is_inter() const { return record_->remote_size != 0; }
  int rank() const { return record_->rank; }
  int size() const { return record_->size; }
  int count() const { return is_inter() ? record_->remote_size : record_->size; }
  uint32_t members() const { return record_->size + record_->remote_size; }
  uint32_t own_member() const { return record_->rank + (is_second_ ? record_->remote_size : 0); }
  uint32_t member(int peer) const { return peer + (is_inter() && !is_second_ ? size() : 0); }

  std::optional<query::NeighborRanks> neighbors(Handle comm);

 private:
  const format::MpiCommunicatorRecord* record_ = nullptr;
  bool is_second_ = false;
  std::optional<query::NeighborRanks> neighbors_;
  Array<int> ranks_;
};

struct PairTotals {
  format::PairSums sums;  // at position 0
  Block sent;             // in all; the signature is that of the last block
  Block expected;
};

PairTotals pair_totals(Arguments arguments, Peers& peers, bool in_place);

}  // namespace hpcdiag::probe::mpi::collectives
