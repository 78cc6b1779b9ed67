// One cause reads as one finding: symptoms are folded under the finding that explains them.
#pragma once

#include "analyzers/model/report.hpp"

namespace hpcdiag {

struct Cause {
  size_t finding = 0;                   // index in Report::findings
  Severity severity = Severity::kNote;  // the worst of it and its symptoms
  std::vector<size_t> symptoms;         // their own symptoms too, each after what explains it
};

// Worst first. Every selected finding is in exactly one cause, whatever its `explained_by`.
std::vector<Cause> find_causes(const Report& report, const std::vector<size_t>& selected);
std::vector<Cause> find_causes(const Report& report);

// Its finding, or one of its symptoms, says why the job failed. Such causes come first.
bool ended_job(const Report& report, const Cause& cause);

}  // namespace hpcdiag
