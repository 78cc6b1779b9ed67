#pragma once

#include "analyzers/model/finding.hpp"

namespace hpcdiag {

// Gives each finding a name that survives moved lines, another checkout folder and another rank
// count: a hash of its rule, file name, function and source text, and a number among those that
// agree in all of these. Baselines store them, so they must never change.
void set_fingerprints(std::vector<Finding>& findings);

}  // namespace hpcdiag
