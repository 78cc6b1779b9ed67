// Groups of ranks, which the report and `status` write alike.
#pragma once

#include "analyzers/model/status.hpp"

namespace hpcdiag::reports {

Value group_json(const RankGroup& group);
Value progress_json(const JobProgress& progress);

}  // namespace hpcdiag::reports
