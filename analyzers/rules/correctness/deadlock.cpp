// The search for cycles and their wording are in studies/hangs, since `hpcdiag status` shows them
// too.
#include <fmt/core.h>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/hung_job.hpp"
#include "analyzers/studies/hangs/deadlocks.hpp"

namespace hpcdiag::rules::deadlock {
namespace {

RuleResult judge(const hangs::Snapshot& snapshot, const ending::Endings& endings) {
  RuleResult result;
  for (Finding& finding : hangs::find_deadlocks(snapshot)) {
    result.diagnoses.push_back(as_hang(std::move(finding), endings, Link::Match::kSharedRanks));
  }
  RankSet stopped;
  for (const auto& [step, world] : snapshot.worlds()) {
    for (const auto& [number, rank] : world.ranks) {
      if (rank.life != hangs::Rank::Life::kExited) stopped.add(number);
    }
  }
  if (!stopped.empty()) {
    result.not_evaluated =
        fmt::format("{} stopped early, in no cycle of waiting; `hpcdiag status` shows where",
                    ranks_text(stopped));
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "Ranks wait for each other, and none can go on",
          .needs = format::kUsesMpi};
}

}  // namespace hpcdiag::rules::deadlock
