// Which ranks can never go on. A rank is freed if what it waits for can come from ranks that are
// free; those that are left wait for each other.
#pragma once

#include "analyzers/studies/hangs/needs.hpp"

namespace hpcdiag::hangs {

// A shorter stall may be a message on its way, or a thread that was not scheduled.
inline constexpr double kShortestStallS = 0.3;

// Why one rank is stuck.
struct Blocked {
  const Wait* wait = nullptr;
  Need need;
  int peer = 0;  // a stuck, finalized or exited rank among those that it waits for
};

enum class Certainty {
  kProven,
  kLikely,  // also through polling loops, which may give up, and waits whose peers are guessed
};

// By rank. Only stalls that had lasted `stalled_s` at the world's common moment count.
std::map<int, Blocked> find_stuck_ranks(const World& world, Matcher& matcher, Certainty certainty,
                                        double stalled_s = kShortestStallS);

}  // namespace hpcdiag::hangs
