#include <fmt/core.h>

#include <algorithm>

#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/wait_findings.hpp"

namespace hpcdiag::rules::redundant_barrier {
namespace {

using namespace waits;

constexpr uint64_t kLeastCalls = 10;  // on each rank: a barrier around a timer is no fault
constexpr double kWarningShare = 0.05;
constexpr double kWarningSeconds = 0.05;

bool synchronizes(const Site& site) {
  const bool moves_data = std::ranges::none_of(
      site.classes, [](const auto& each) { return each.first.size_class == 0; });
  return site.traits().is_blocking_collective() && site.traits().synchronizes(moves_data);
}

struct Cover {
  uint64_t executions = 0;
  uint64_t most = 0;
  SiteId neighbour = 0;
};

// Counts the barrier's calls that have a synchronizing collective straight before them, or straight
// after.
Cover cover(const Totals& totals, SiteId barrier, bool before, const std::set<SiteId>& removed) {
  Cover found;
  for (const auto& [id, gap] : totals.gaps) {
    const auto [own, other] = before ? std::pair(id.second, id.first) : id;
    if (own != barrier || other == barrier || removed.contains(other) ||
        !synchronizes(totals.sites.at(other))) {
      continue;
    }
    found.executions += gap.back_to_back;
    if (gap.back_to_back > found.most) found = {found.executions, gap.back_to_back, other};
  }
  return found;
}

Finding barrier_finding(const Waits& waits, SiteId id, SiteId neighbour_id, bool before,
                        double ranks) {
  const Site& site = waits.totals.sites.at(id);
  const Site& neighbour = waits.totals.sites.at(neighbour_id);
  const Spent spent = waits.at(id);
  const double saving = spent.transfer / ranks;
  const bool costly = saving >= std::max(kWarningSeconds, kWarningShare * waits.runtime);
  Finding finding = finding_at(site, costly ? Severity::kWarning : Severity::kNote);
  finding.summary = fmt::format("MPI_Barrier comes {} {}, which synchronizes the same ranks",
                                before ? "after" : "before", call_text(neighbour, site.blame.site));
  finding.ranks = waits.ranks_at(site);
  finding.count = spent.calls;
  finding.cost.seconds = saving;
  finding.cost.text = "removing it should save " + saving_text(waits, saving);
  if (spent.waiting > spent.transfer) {
    finding.cost.text +=
        fmt::format("; its {} of waiting would only move", duration_text(spent.waiting));
  }
  finding.fix =
      "Remove the barrier: no file I/O, one-sided call or live request lies between the two.";
  finding.repair = {Repair::Kind::kRemove, site.function};
  finding.workaround = costly ? kOnlyAuthorsCanFix : kHarmless;
  finding.evidence = {{"wait_s", spent.waiting}, {"neighbour", site_value(neighbour)}};
  return finding;
}

RuleResult judge(const Waits& waits) {
  RuleResult result;
  std::multimap<Location, SiteId, std::greater<>>
      barriers;  // of two in a row, the later is reported
  for (const auto& [id, site] : waits.totals.sites) {
    if (site.function == "MPI_Win_allocate_shared") {
      return {.not_applicable =
                  "the job shares memory, and a barrier may order its loads and stores"};
    }
    // A library's barrier is not the user's to remove.
    if (site.function == "MPI_Barrier" && !site.blame.in_middleware) {
      barriers.emplace(site.blame.site, id);
    }
  }
  std::set<SiteId> removed;
  std::set<SiteId> relied_on;
  for (const auto& [place, id] : barriers) {
    const uint64_t ranks = waits.totals.sites.at(id).rank_count();
    const uint64_t calls = waits.at(id).calls;
    if (ranks < 2 || calls < kLeastCalls * ranks || relied_on.contains(id)) continue;
    for (const bool before : {true, false}) {
      const Cover found = cover(waits.totals, id, before, removed);
      if (found.executions < calls) continue;
      result.diagnoses.push_back(
          {barrier_finding(waits, id, found.neighbour, before, static_cast<double>(ranks))});
      removed.insert(id);
      relied_on.insert(found.neighbour);
      break;
    }
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kWarning,
          .summary = "A barrier stands next to a collective that already synchronizes",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kIo, format::Evidence::kCalls, format::Evidence::kWaits}};
}

}  // namespace hpcdiag::rules::redundant_barrier
