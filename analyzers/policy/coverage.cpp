#include "analyzers/policy/coverage.hpp"

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag {
namespace {

// A kind of problem. It was checked if its main rule was judged on all of the job.
struct Topic {
  const char* words;
  const char* main_rule;
  bool possible;  // in this job, so that not checking it is worth saying
};

std::vector<Topic> topics_of(const RunSummary& run, bool has_windows) {
  const bool has_peers = run.uses_mpi && run.ranks > 1;
  return {{"MPI errors", "unmatched-message", run.uses_mpi},
          {"misused MPI buffers (--verify)", "buffer-in-use", run.uses_mpi},
          {"conflicts in windows (--verify)", "buffer-in-use", has_windows},
          {"leaked handles", "handle-leak", run.uses_mpi || run.uses_cuda},
          {"growing memory", "memory-growth", true},
          {"waiting ranks", "load-imbalance", has_peers},
          {"crowded cores", "oversubscription", true},
          {"an idle GPU", "launch-bound", run.uses_cuda},
          {"common causes of slow code", "allocation-churn", true}};
}

bool was_judged(const Report& report, std::string_view name) {
  return std::ranges::any_of(report.rules, [&](const RuleOutcome& rule) {
    return rule.rule == name && (rule.status == RuleStatus::kPassed ||
                                 (rule.status == RuleStatus::kFound && rule.reason.empty()));
  });
}

}  // namespace

std::string coverage_text(const Report& report) {
  std::vector<std::string> checked;
  std::string unchecked;
  for (const Topic& topic : topics_of(report.run, was_judged(report, "rma-misuse"))) {
    if (!topic.possible) continue;
    if (was_judged(report, topic.main_rule)) {
      checked.emplace_back(topic.words);
    } else {
      unchecked += std::string(topic.words) + ", ";
    }
  }
  unchecked += "an inefficient algorithm or wrong results";
  if (checked.empty()) return "few checks applied, and none for " + unchecked;
  return "checked for " + list_text(checked) + ", but not for " + unchecked;
}

}  // namespace hpcdiag
