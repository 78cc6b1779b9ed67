// Finishes the studies of some processes, and lets the rules judge them.
#pragma once

#include "analyzers/engine/reading.hpp"

namespace hpcdiag {

// May change a rule's result before later rules read it. `rule` is its index.
using Amend = std::function<void(size_t rule, RuleResult& result)>;

// `report` has the run and the calibration, and gets the studies' summaries. The results are in the
// order of registered_rules(). `states.completeness` learns why ranks ended early, if that is
// known.
std::vector<RuleResult> judge(Accumulators& states, const Job& job, Report& report,
                              const Amend& amend = {});

}  // namespace hpcdiag
