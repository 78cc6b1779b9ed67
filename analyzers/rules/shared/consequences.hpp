#pragma once

#include "analyzers/framework/rule.hpp"
#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag::rules {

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
