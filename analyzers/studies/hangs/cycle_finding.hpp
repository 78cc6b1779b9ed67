// The words for one cycle of waiting ranks.
#pragma once

#include "analyzers/studies/hangs/cycles.hpp"

namespace hpcdiag::hangs {

// The line that the cycle's finding is at.
Location line_of_cycle(const World& world, const Matcher& matcher, const Stuck& stuck,
                       const Cycle& cycle);

// Without the figures that are summed over cycles.
Finding describe_cycle(const World& world, const Matcher& matcher, const Stuck& stuck,
                       const Cycle& cycle, Certainty certainty);

}  // namespace hpcdiag::hangs
