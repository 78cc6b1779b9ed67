#pragma once

#include "analyzers/framework/rule.hpp"
#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag::rules {

// Makes `hang` the reason why the job was stopped or killed as a whole, if it was, and links it to
// what follows from it. Waiting ranks spin, and more cores would not help them.
inline Diagnosis as_hang(Finding hang, const ending::Endings& endings, Link::Match match) {
  std::vector<Link> links{explains("oversubscription", match), explains("spinning-waiters", match),
                          explains("unexplained-time", match)};
  const bool all_killed = endings.first && !endings.first->is_certain;
  hang.ended_job = (endings.stop || all_killed) && hang.severity != Severity::kNote;
  if (all_killed)
    links.push_back({Link::Role::kExplains, "crash", Link::Match::kAnyRanks, "killed"});
  return {std::move(hang), "", std::move(links)};
}

}  // namespace hpcdiag::rules
