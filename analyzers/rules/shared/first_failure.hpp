// What the rules about the first failure have in common.
#pragma once

#include "analyzers/framework/rule.hpp"
#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag::rules {

inline RuleResult without_failure(const ending::Endings& endings, const RunSummary& run) {
  if (!endings.is_recorded) return {.not_applicable = "how the job ended was not recorded"};
  if (!endings.stop && !run.complete) return {.not_evaluated = "not every rank was seen to end"};
  return {};
}

// Links the first failure to the findings that follow from it.
inline std::vector<Link> consequences_of(const ending::Endings& endings) {
  constexpr auto kAny = Link::Match::kAnyRanks;
  std::vector<Link> links{explains("missing-finalize", kAny), explains("unmatched-message", kAny)};
  // Otherwise a hang came first, and a watchdog of the job's may have ended it.
  if (endings.victims_waited || endings.is_live || endings.first->cause == ending::Cause::kExit)
    links.push_back(explains("deadlock", kAny));
  return links;
}

}  // namespace hpcdiag::rules
