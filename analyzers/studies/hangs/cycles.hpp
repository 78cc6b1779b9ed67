// The cycles among stuck ranks, and the rank in each that does what the others do not.
#pragma once

#include "analyzers/studies/hangs/wait_graph.hpp"

namespace hpcdiag::hangs {

using Stuck = std::map<int, Blocked>;

// Ranks that each wait for the next. The last waits for the first, or for one that has finalized
// or exited.
struct Cycle {
  std::vector<int> ranks;
  std::vector<int> behind;  // stuck because of it
};

std::vector<Cycle> find_cycles(const Stuck& stuck);

// It ends the use of a file, a window or MPI, so its rank has left out what came before.
bool is_closing(const Wait& wait);

struct OddRanks {
  int rank = 0;    // in the cycle
  RankSet alike;   // all that are at its place
  int other = 0;   // in the cycle, and at the place that has the most ranks
  RankSet others;  // all that are at that one
};

// The fewest ranks at one place; among as few, those that have never been there before.
std::optional<OddRanks> find_odd_ranks(const Cycle& cycle, const Stuck& stuck);

// The blame of `call`, moved out to the line where its callers part from those of `other`.
Blame where_it_parts(const BlamedCall& call, const BlamedCall& other);

}  // namespace hpcdiag::hangs
