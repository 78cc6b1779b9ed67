#include "analyzers/studies/hangs/holdups.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::hangs {
namespace {

using Doing = ThreadStack::Doing;

// A rank is stuck once it has shown no progress for all of these.
constexpr double kLeastStillS = 1;
constexpr double kTimesUsual = 3;
constexpr double kLeastShareOfRun = 0.2;
constexpr double kLongInAnyRunS = 300;
// One that computes where no earlier pass says how long that takes needs these instead.
constexpr uint64_t kLeastEarlierCalls = 2;
constexpr double kLeastShareWithoutHistory = 0.5;
constexpr double kLeastStillWithoutHistoryS = 30;

bool sleeps(const Work& work) {
  return !work.threads.empty() && work.threads.front().doing == Doing::kAsleep;
}

// A loop of tests with long naps makes no stall, but waits all the same.
bool waits(const Rank& rank) {
  if (rank.work.polls && sleeps(rank.work)) return true;
  return rank.stalled_s > 0 && !rank.waits.empty();
}

bool may_be_working(const Work& work) {
  return work.threads.empty() || std::ranges::any_of(work.threads, [](const Thread& thread) {
           return thread.doing == Doing::kComputing || thread.doing == Doing::kOnChild ||
                  thread.transfers;
         });
}

// Where every rank is in MPI, one of them may have a thread that was to make the missing call.
RankSet candidates_in(const World& world) {
  RankSet outside;
  RankSet with_helper;
  for (const auto& [number, rank] : world.ranks) {
    if (world.has_left(rank)) continue;
    if (!waits(rank)) outside.add(number);
    if (rank.alone_s == 0 && !rank.work.threads.empty()) with_helper.add(number);
  }
  return outside.empty() ? with_helper : outside;
}

// Nothing if some wait has peers that are not known.
std::optional<RankSet> peers_of(const World& world, const RankSet& waiting, Matcher& matcher) {
  RankSet peers;
  std::set<const Peers*> merged;
  for (const auto& [number, rank] : world.ranks) {
    if (!waiting.contains(number)) continue;
    if (rank.waits.empty()) return std::nullopt;
    for (const Wait& wait : rank.waits) {
      for (const Need& need : matcher.needs_of(number, wait)) {
        if (need.state == Need::State::kDone) continue;
        if (need.peers == nullptr) return std::nullopt;
        if (!merged.insert(need.peers).second) continue;
        for (const int peer : need.peers->ranks) peers.add(peer);
      }
    }
  }
  return peers;
}

void add_waits(const World& world, Holdup& holdup) {
  std::map<std::pair<std::string, Location>, size_t> ranks_at;
  size_t most = 0;
  holdup.waited_s = std::numeric_limits<double>::max();
  for (const auto& [number, rank] : world.ranks) {
    if (!holdup.waiting.contains(number)) continue;
    holdup.waited_s = std::min(holdup.waited_s, rank.work.quiet_s);
    for (const Wait& wait : rank.waits) {
      holdup.earlier_calls = std::max(holdup.earlier_calls, wait.earlier_calls);
      holdup.longest_earlier_s = std::max(holdup.longest_earlier_s, wait.longest_earlier_s);
      const size_t ranks = ++ranks_at[{wait.call->function, wait.call->blame.site}];
      if (ranks > most) holdup.commonest_wait = &wait;
      most = std::max(most, ranks);
    }
  }
}

Holdup::Awaited judge(int number, const Rank& rank, const Holdup& holdup, bool most_wait) {
  const Work& work = rank.work;
  const double waited_s = std::min(holdup.waited_s, work.quiet_s);
  // A loop that sleeps and reads only looks for something.
  const double since_files_s = sleeps(work) ? waited_s : work.since_files_s;
  const double still_s = std::min({waited_s, since_files_s, work.since_moving_on_s});
  const double run_s = rank.last_seen - rank.started;
  const auto is_long = [&](double seconds, double share) {
    return seconds >= kLeastStillS && seconds >= std::min(share * run_s, kLongInAnyRunS);
  };
  const auto pace = [&] {
    const double usual_s = std::max(holdup.longest_earlier_s, work.usual_gap_s);
    if (waited_s < kTimesUsual * usual_s) return Pace::kAsBefore;
    if (2 * since_files_s < waited_s && !is_long(since_files_s, kLeastShareOfRun))
      return Pace::kUsesFiles;
    if (2 * still_s < waited_s && !is_long(still_s, kLeastShareWithoutHistory))
      return Pace::kMovesOn;
    // In a call that is no wait, it writes a file or runs a callback.
    const bool is_busy_in_mpi = !waits(rank) && !rank.waits.empty() && !work.polls;
    if (!most_wait || is_busy_in_mpi || !is_long(still_s, kLeastShareOfRun)) return Pace::kUnknown;
    if (!may_be_working(work) || holdup.earlier_calls >= kLeastEarlierCalls) return Pace::kStuck;
    if (still_s < kLeastShareWithoutHistory * run_s) return Pace::kUnknown;
    return still_s >= kLeastStillWithoutHistoryS ? Pace::kStuck : Pace::kDoubtful;
  };
  return {number, pace(), still_s};
}

// Empty unless it advances.
std::string sign_of_progress(const Holdup& holdup) {
  const std::string who = ranks_text(holdup.awaited_ranks);
  switch (holdup.pace()) {
    case Pace::kAsBefore:
      return fmt::format("the wait for {}, of {} so far, is like earlier ones", who,
                         duration_text(holdup.waited_s));
    case Pace::kUsesFiles:
      return fmt::format("{} kept reading or writing files", who);
    case Pace::kMovesOn:
      return fmt::format("{} kept moving on to new code or memory", who);
    default:
      return "";
  }
}

}  // namespace

Pace Holdup::pace() const {
  return std::ranges::min_element(awaited, {}, &Awaited::pace)->pace;
}

std::optional<Holdup> find_holdup(const World& world, Matcher& matcher) {
  const RankSet candidates = candidates_in(world);
  Holdup holdup;
  for (const auto& [number, rank] : world.ranks) {
    if (!candidates.contains(number) && waits(rank)) holdup.waiting.add(number);
  }
  if (candidates.empty() || holdup.waiting.empty()) return std::nullopt;
  add_waits(world, holdup);
  const std::optional<RankSet> peers = peers_of(world, holdup.waiting, matcher);
  const bool most_wait = holdup.waiting.size() + world.finalized.size() >= candidates.size();
  for (const auto& [number, rank] : world.ranks) {
    if (!candidates.contains(number) || (peers && !peers->contains(number))) continue;
    holdup.awaited.push_back(judge(number, rank, holdup, most_wait));
    holdup.awaited_ranks.add(number);
  }
  return holdup.awaited.empty() ? std::nullopt : std::optional(std::move(holdup));
}

JobProgress progress_of(const World& world, const std::optional<Holdup>& holdup, bool deadlocked) {
  using State = JobProgress::State;
  if (world.ranks.empty()) return {};
  double quiet_s = std::numeric_limits<double>::max();
  double since_files_s = quiet_s;
  double usual_s = 0;
  bool all_wait = true;
  for (const auto& [number, rank] : world.ranks) {
    if (world.has_left(rank)) continue;
    quiet_s = std::min(quiet_s, rank.work.quiet_s);
    since_files_s = std::min(since_files_s, rank.work.since_files_s);
    usual_s = std::max(usual_s, rank.work.usual_gap_s);
    all_wait = all_wait && waits(rank);
  }
  if (quiet_s == std::numeric_limits<double>::max()) return {};
  const auto stalled = [&](std::string reason) {
    return JobProgress{State::kStalled, quiet_s, "no progress for " + duration_text(quiet_s),
                       std::move(reason)};
  };
  if (deadlocked && (all_wait || quiet_s >= kLeastStillS))
    return stalled("ranks are in a deadlock");
  if (quiet_s < kLeastStillS) return {State::kAdvancing, quiet_s, "still advancing", ""};
  std::string sign = holdup ? sign_of_progress(*holdup) : "";
  if (holdup && holdup->pace() == Pace::kStuck)
    return stalled("the others wait for " + ranks_text(holdup->awaited_ranks));
  if (!holdup && !all_wait) {
    if (2 * since_files_s < quiet_s) sign = "ranks kept reading or writing files";
    if (quiet_s < kTimesUsual * usual_s) sign = "ranks have gone this long without MPI before";
  }
  if (!sign.empty()) return {State::kAdvancing, quiet_s, "slow but advancing", sign};
  return {State::kUnknown, quiet_s, "no MPI call finished for " + duration_text(quiet_s),
          all_wait ? "no deadlock is proven" : "that may be one long computation"};
}

}  // namespace hpcdiag::hangs
