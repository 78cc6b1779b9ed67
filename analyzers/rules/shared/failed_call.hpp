// For the rules about a call that may have ended the job.
#pragma once

#include "analyzers/rules/shared/first_failure.hpp"
#include "analyzers/studies/misuse/calls.hpp"

namespace hpcdiag {

// Whether the job's first failure was on the line of `call`, in one of these ranks.
inline bool ended_the_job(const ending::Endings& endings, const misuse::Call& call,
                          const RankSet& ranks) {
  return endings.first && endings.first->alike.overlaps(ranks) &&
         endings.first->blame.site == call.blame.site;
}

// What else is reported of a job that a call has ended.
inline std::vector<Link> explains_the_ending(const ending::Endings& endings) {
  std::vector<Link> links = rules::consequences_of(endings);
  links.insert(links.end(), {explains("crash"), explains("aborted"), explains("out-of-memory")});
  return links;
}

}  // namespace hpcdiag
