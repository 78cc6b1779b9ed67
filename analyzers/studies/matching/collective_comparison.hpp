// Compares the collectives of two ranks.
#pragma once

#include "analyzers/studies/matching/collective_history.hpp"

namespace hpcdiag::collectives {

// The first mismatch on each communicator of the set with this key. Both histories are described.
std::vector<Mismatch> compare(const History& one, const History& two, uint64_t set);

// Nothing if the calls match, or differ harmlessly.
std::optional<Difference> difference(const Side& one, const Side& two);

// A mismatch from before the latest calls, which only the sums show. It takes the place of `known`,
// the set's first mismatch between single calls, if that is on the same communicator.
std::optional<Mismatch> earlier_mismatch(const History& one, const History& two, uint64_t set,
                                         const Mismatch* known);

}  // namespace hpcdiag::collectives
