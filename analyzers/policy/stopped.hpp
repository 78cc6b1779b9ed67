// The headline of a job that hung, or was stopped from outside.
#pragma once

#include "analyzers/model/report.hpp"

namespace hpcdiag {

// Empty for any other job, and for one in which a rank failed first.
std::string stopped_text(const Report& report);

}  // namespace hpcdiag
