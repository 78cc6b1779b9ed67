// For the rules about a call that may have ended the job.
#pragma once

#include "analyzers/framework/rule.hpp"
#include "analyzers/studies/ending/endings.hpp"
#include "analyzers/studies/misuse/calls.hpp"

namespace hpcdiag {

// Whether the job's first failure was on the line of `call`, in one of these ranks.
inline bool ended_the_job(const ending::Endings& endings, const misuse::Call& call,
                          const RankSet& ranks) {
  return endings.first && endings.first->alike.overlaps(ranks) &&
         endings.first->blame.site == call.blame.site;
}

// What else is reported of a job that a call has ended.
inline std::vector<Link> explains_the_ending() {
  return {explains("crash"), explains("aborted"), explains("deadlock", Link::Match::kAnyRanks),
          explains("missing-finalize", Link::Match::kAnyRanks)};
}

}  // namespace hpcdiag
