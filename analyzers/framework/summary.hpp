// A summary fills a part of the Report, before any rule finishes. analyzers/summaries/<name>.cpp
// defines `Summary::Maker hpcdiag::summaries::<name>()`, and the build finds it by that name.
// Summaries finish in the order of their names, so one may read the part of an earlier one.
#pragma once

#include "analyzers/framework/analysis.hpp"
#include "analyzers/model/report.hpp"

namespace hpcdiag {

using Summary = Analysis<void, Report&>;

}  // namespace hpcdiag
