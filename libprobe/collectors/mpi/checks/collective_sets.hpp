// The tables that collectives are counted in, and their limits: see format/mpi_collectives.hpp.
#pragma once

#include "libprobe/collectors/mpi/checks/collective_pairs.hpp"

namespace hpcdiag::probe::mpi::collectives {

// The thread of its site alone writes the record.
struct Calls {
  format::MpiCollectiveCallsRecord* record;
  uint32_t index;
  bool overflows;      // it is in the set kOverflow
  const Calls* older;  // in its set
};

struct CommunicatorSet {
  format::MpiCollectiveSetRecord* record;
  uint32_t index;
  const Calls* newest;
  format::MpiCollectiveCheckpointRecord* checkpoints;
};

// How a communicator was made, which is the same in all of its members.
struct Origin {
  uint64_t ordinal = 0;  // among those made from its parent, from 1; 0 without a parent
  bool from_world = false;
};

// This and find_calls give null when there is no room.
CommunicatorSet* join_set(const format::MpiCommunicatorRecord& communicator, const Peers& peers,
                          Origin origin);
void count_freed(CommunicatorSet& set, const format::MpiCommunicatorRecord& communicator);

// For the collective that `communicator` has just counted. Hold no lock.
const Calls* find_calls(CommunicatorSet& set, const format::MpiCommunicatorRecord& communicator,
                        uint32_t site, const format::CollectiveArguments& arguments);

// The distance between a communicator's checkpoints once it has had `number` collectives.
uint64_t checkpoint_step(uint64_t number);
// The communicator's first `number` collectives are in its set, and no later one.
void add_checkpoint(CommunicatorSet& set, uint64_t identity, uint64_t number);

}  // namespace hpcdiag::probe::mpi::collectives
