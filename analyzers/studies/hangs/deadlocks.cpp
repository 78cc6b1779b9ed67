#include "analyzers/studies/hangs/deadlocks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analyzers/model/wording.hpp"
#include "analyzers/studies/hangs/cycle_finding.hpp"

namespace hpcdiag::hangs {
namespace {

constexpr size_t kGroupsBehind = 3;

// The cycles that start at one line.
struct Tally {
  Finding finding;
  uint64_t cycles = 0;
  double wait_s = 0;
  double shortest_s = std::numeric_limits<double>::max();
  std::map<std::string, RankSet> behind;  // by call

  void add(const Cycle& cycle, const Stuck& stuck) {
    ++cycles;
    for (const int rank : cycle.ranks) {
      finding.ranks.add(rank);
      wait_s += stuck.at(rank).wait->seconds;
      shortest_s = std::min(shortest_s, stuck.at(rank).wait->seconds);
    }
    for (const int rank : cycle.behind) {
      behind[call_text(*stuck.at(rank).wait->call)].add(rank);
      wait_s += stuck.at(rank).wait->seconds;
    }
  }

  Finding finish() {
    RankSet stuck_ranks = finding.ranks;
    size_t groups = 0;
    for (const auto& [call, ranks] : behind) {
      stuck_ranks.merge(ranks);
      if (++groups > kGroupsBehind) continue;
      finding.notes.push_back(fmt::format("also stuck: {} in {}", ranks_text(ranks), call));
    }
    if (cycles > 1) {
      finding.notes.push_back(fmt::format("{} such cycles start at this line", count_text(cycles)));
    }
    finding.count = cycles;
    finding.cost.text = fmt::format("{} cannot go on; the cycle had stood for {}",
                                    plural(stuck_ranks.size(), "rank"), duration_text(shortest_s));
    finding.evidence.emplace_back("stuck_ranks", stuck_ranks.text());
    finding.evidence.emplace_back("wait_s", wait_s);
    return std::move(finding);
  }
};

}  // namespace

std::vector<Finding> find_deadlocks(const Snapshot& snapshot) {
  std::map<Location, Tally> by_line;
  for (const auto& [job_step, world] : snapshot.worlds()) {
    Matcher matcher(world, job_step.size);
    std::set<int> explained;
    for (const Certainty certainty : {Certainty::kProven, Certainty::kLikely}) {
      const Stuck stuck = find_stuck_ranks(world, matcher, certainty);
      for (const Cycle& cycle : find_cycles(stuck)) {
        if (std::any_of(cycle.ranks.begin(), cycle.ranks.end(),
                        [&](int rank) { return explained.contains(rank); })) {
          continue;
        }
        Tally& tally = by_line[line_of_cycle(world, matcher, stuck, cycle)];
        if (tally.cycles == 0)
          tally.finding = describe_cycle(world, matcher, stuck, cycle, certainty);
        tally.add(cycle, stuck);
      }
      for (const auto& [rank, step] : stuck) explained.insert(rank);
    }
  }
  std::vector<Finding> findings;
  findings.reserve(by_line.size());
  for (auto& [line, tally] : by_line) findings.push_back(tally.finish());
  return findings;
}

}  // namespace hpcdiag::hangs
