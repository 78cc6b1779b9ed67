#pragma once

#include "analyzers/model/excerpts.hpp"
#include "analyzers/model/finding.hpp"

namespace hpcdiag {

// Keeps them in the symbol cache of the capture in `folder`, so that they outlive the sources.
Excerpts read_excerpts(const std::string& folder, const std::vector<Finding>& findings);

}  // namespace hpcdiag
