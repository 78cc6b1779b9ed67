// Takes two ranks' latest calls back out of their sums, which also brings ranks that stopped at
// different numbers to the same one.
#pragma once

#include "analyzers/studies/matching/collective_history.hpp"

namespace hpcdiag::collectives {

// What a Calls record held at some earlier time.
struct Sums {
  format::PositionSums positions;
  format::PositionSums hashes;
};

// One rank's sums on one set of communicators.
struct RankSums {
  RankSums(const History& whole, uint64_t key);

  // The lowest number that take_back can reach.
  uint64_t earliest(uint64_t identity) const;
  void take_back(uint64_t identity, uint64_t until);
  void restore();

  const History& history;
  const CommunicatorSet& set;
  std::map<const Calls*, Sums> sums;  // in the order of their first calls
};

using RankPair = std::array<RankSums, 2>;

// Sums that are of the same calls in both ranks, if those were correct.
struct AlignedSums {
  RankPair ranks;
  uint64_t only = 0;    // the identity of the set's communicator, if it has just one
  uint64_t latest = 0;  // on that one, no mismatch in the sums has a higher number
  bool have_ended_apart = false;
};

// Nothing if the records do not reach back far enough.
std::optional<AlignedSums> align(const History& one, const History& two, uint64_t set);

}  // namespace hpcdiag::collectives
