// Lets a cached collective be counted without a look at its datatypes: see checks/collectives.hpp.
#pragma once

#include "libprobe/collectors/mpi/abi/special_buffers.hpp"
#include "libprobe/format/mpi_collectives.hpp"

namespace hpcdiag::probe::mpi {

// The buffer for which a collective may be given MPI_IN_PLACE.
constexpr Position in_place_position(const MpiFunction& spec) {
  if (spec.category != CallCategory::kCollective || spec.send.buffer == spec.receive.buffer ||
      spec.shape == format::Shape::kNeighbors) {
    return kAbsent;
  }
  return spec.shape == format::Shape::kOneToAll ? spec.receive.buffer : spec.send.buffer;
}

class CollectiveCursor {
 public:
  // Where the calls go.
  struct Target {
    format::PositionSums* positions = nullptr;
    format::MpiCollectiveSlotRecord* slots = nullptr;
    uint64_t slot_mask = 0;
    uint64_t first_position = 0;
    uint64_t shifted_index = 0;
  };

  // Later calls with these arguments go to `target`, but for the next after every `step` of the
  // communicator's, which is a power of 2.
  void set(Arguments arguments, const Target& target, uint64_t step) {
    const MpiFunction& spec = arguments.spec;
    target_ = target;
    step_mask_ = step - 1;
    if (counted_buffer(spec).count != kAbsent) count_ = arguments.count(counted_buffer(spec).count);
    if (spec.op != kAbsent) op_ = arguments.raw_handle(spec.op);
    if (spec.mode != kAbsent) mode_ = arguments.integer(spec.mode);
    if (has_two_counts(spec)) {
      sent_count_ = arguments.count(spec.send.count);
      sent_type_ = arguments.raw_handle(spec.send.type);
    }
    if (const Position position = in_place_position(spec); position != kAbsent) {
      buffer_ = arguments.buffer(position);
      in_place_ = buffer_address(arguments, position).in_place ? 0 : in_place_address(arguments);
    }
  }
  void clear() { step_mask_ = 0; }

  // This compares the arguments that the call-site cache does not. `earlier` is how many
  // collectives the communicator has had before this one.
  bool fits(auto arguments, uint64_t earlier) const {
    const MpiFunction& spec = arguments.spec;
    const Position count = counted_buffer(spec).count;
    const Position buffer = in_place_position(spec);
    return (earlier & step_mask_) != 0 && (count == kAbsent || arguments.count(count) == count_) &&
           (spec.op == kAbsent || arguments.raw_handle(spec.op) == op_) &&
           (spec.mode == kAbsent || arguments.integer(spec.mode) == mode_) &&
           (!has_two_counts(spec) || (arguments.count(spec.send.count) == sent_count_ &&
                                      arguments.raw_handle(spec.send.type) == sent_type_)) &&
           (buffer == kAbsent || arguments.buffer(buffer) == buffer_ ||
            (in_place_ != 0 && arguments.buffer(buffer) != in_place_));
  }

  void count(uint64_t number) const { count(target_, number); }

  static void count(const Target& target, uint64_t number) {
    const uint64_t position = target.first_position + number;
    format::PositionSums& sums = *target.positions;
    // Plain stores, which keep the call's arguments in registers. A reader notices a missing one.
    target.slots[number & target.slot_mask].call = position + target.shifted_index;
    sums += format::PositionSums::at(position);
  }

 private:
  // With a root, the cache compares both.
  static constexpr bool has_two_counts(const MpiFunction& spec) {
    return spec.root == kAbsent && spec.send.count != kAbsent &&
           spec.send.type != spec.receive.type;
  }

  uint64_t step_mask_ = 0;
  Target target_;
  int64_t count_ = 0;
  Word op_ = 0;
  Word buffer_ = 0;
  Word in_place_ = 0;  // MPI_IN_PLACE, if any buffer but that will do; otherwise 0
  int64_t sent_count_ = 0;
  Word sent_type_ = 0;
  int mode_ = 0;
};

}  // namespace hpcdiag::probe::mpi
