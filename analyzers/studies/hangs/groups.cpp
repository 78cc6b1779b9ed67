#include "analyzers/studies/hangs/groups.hpp"

#include <algorithm>
#include <set>

#include "analyzers/studies/hangs/holdups.hpp"
#include "analyzers/studies/hangs/wait_graph.hpp"

namespace hpcdiag::hangs {
namespace {

using Activity = RankGroup::Activity;

constexpr size_t kPairsListed = 4;

std::vector<ThreadStack> stacks_of(const std::vector<Thread>& threads) {
  std::vector<ThreadStack> stacks;
  stacks.reserve(threads.size());
  for (const Thread& thread : threads) stacks.push_back(thread.shown());
  return stacks;
}

class Grouper {
 public:
  Grouper(const World& world, int size, Matcher& matcher, Grouping grouping, RankSet awaited)
      : world_(world),
        size_(size),
        matcher_(matcher),
        grouping_(grouping),
        awaited_(std::move(awaited)) {}

  std::vector<RankGroup> groups() {
    RankSet seen = world_.finalized;
    RankSet not_ended;
    for (const auto& [number, rank] : world_.ranks) {
      seen.add(number);
      not_ended.add(number);
      if (rank.waits.empty()) {
        add(number, rank, rank.last_call, rank.outside_s,
            {.threads = stacks_of(rank.work.threads)});
      }
      for (const Wait& wait : rank.waits) add_wait(number, rank, wait);
    }
    for (const auto& [number, threads] : world_.without_mpi) {
      seen.add(number);
      not_ended.add(number);
      const bool finalized = world_.finalized.contains(number);
      group_for({.activity = finalized ? Activity::kFinalized : Activity::kOutsideMpi,
                 .threads = stacks_of(threads)},
                0)
          .ranks.add(number);
    }
    std::vector<RankGroup> groups;
    for (auto& [key, group] : groups_) groups.push_back(std::move(group));
    const auto add_plain = [&](Activity activity, const RankSet& ranks) {
      if (ranks.empty()) return;
      groups.emplace_back().ranks = ranks;
      groups.back().activity = activity;
    };
    const RankSet unseen = seen.missing_below(size_);
    not_ended.merge(unseen);
    add_plain(Activity::kExited, not_ended.missing_below(size_));
    add_plain(Activity::kUnseen, unseen);
    std::stable_sort(groups.begin(), groups.end(), [](const RankGroup& a, const RankGroup& b) {
      return a.ranks.ranges().front().first < b.ranks.ranges().front().first;
    });
    return groups;
  }

 private:
  struct Key {
    Activity activity = Activity::kOutsideMpi;
    std::string call = {};
    std::optional<Location> site = {};
    bool any_will_do = false;
    bool may_be_moving = false;
    bool other_thread_active = false;
    bool in_callback = false;
    bool silent = false;
    bool awaited = false;
    std::vector<ThreadStack> threads = {};
    auto operator<=>(const Key&) const = default;
  };

  RankGroup& group_for(const Key& key, double seconds) {
    const auto [entry, is_new] = groups_.try_emplace(key);
    RankGroup& group = entry->second;
    if (!is_new) return group;
    group.activity = key.activity;
    group.call = key.call;
    group.site = key.site;
    group.shortest_s = seconds;
    group.any_will_do = key.any_will_do;
    group.may_be_moving = key.may_be_moving;
    group.other_thread_active = key.other_thread_active;
    group.in_callback = key.in_callback;
    group.silent = key.silent;
    group.awaited = key.awaited;
    group.threads = key.threads;
    return group;
  }

  RankGroup& add(int number, const Rank& rank, const CallPtr& call, double seconds, Key key) {
    // A handler of the signal that stopped the job may have ended the rank.
    if (rank.life != Rank::Life::kUnfinished &&
        (grouping_ == Grouping::kByStackAndPeers || world_.has_left(rank))) {
      key.activity = rank.life == Rank::Life::kExited ? Activity::kExited : Activity::kAborted;
      key.threads.clear();
    }
    if (call) key.call = call->function;
    if (call && !call->blame.stack.empty()) key.site = call->blame.site;
    key.silent =
        rank.life == Rank::Life::kUnfinished && world_.last_seen - rank.last_seen > kSilentS;
    key.awaited = awaited_.contains(number);
    RankGroup& group = group_for(key, seconds);
    group.ranks.add(number);
    group.shortest_s = std::min(group.shortest_s, seconds);
    group.longest_s = std::max(group.longest_s, seconds);
    return group;
  }

  void add_wait(int number, const Rank& rank, const Wait& wait) {
    std::vector<Need> needs;
    if (grouping_ == Grouping::kByStackAndPeers) needs = matcher_.needs_of(number, wait);
    const bool some_open = std::any_of(needs.begin(), needs.end(), [](const Need& need) {
      return need.state == Need::State::kOpen;
    });
    std::erase_if(needs, [&](const Need& need) {
      return need.state == Need::State::kDone ||
             (some_open && wait.needs_all && need.state != Need::State::kOpen);
    });
    Key key{.activity = wait.polling ? Activity::kPolling : Activity::kInCall,
            .any_will_do = !wait.needs_all && needs.size() > 1,
            .other_thread_active = rank.stalled_s >= kShortestStallS && rank.alone_s == 0,
            .in_callback = wait.in_callback};
    if (key.other_thread_active) key.threads = stacks_of(rank.work.threads);
    std::erase_if(key.threads,
                  [&](const ThreadStack& thread) { return wait.polling && thread.main_thread; });
    key.threads.insert(key.threads.begin(), {.callee = "", .stack = wait.call->line_and_callers()});
    for (const Need& need : needs) {
      if (need.operation == nullptr) continue;
      key.any_will_do = key.any_will_do || need.operation->peer == format::kAnyPeer;
      key.may_be_moving = key.may_be_moving || need.state == Need::State::kMoving;
    }
    RankGroup& group = add(number, rank, wait.call, wait.seconds, key);
    const bool listed = group.first_pairs.size() < kPairsListed;
    if (listed) group.first_pairs.push_back({number, {}});
    for (const Need& need : needs) {
      if (need.peers == nullptr) continue;
      if (merged_.emplace(&group, need.peers).second) group.waits_for.merge(need.peers->set);
      if (listed) group.first_pairs.back().waits_for.merge(need.peers->set);
    }
  }

  const World& world_;
  int size_;
  Matcher& matcher_;
  Grouping grouping_;
  RankSet awaited_;
  std::map<Key, RankGroup> groups_;
  std::set<std::pair<const RankGroup*, const Peers*>> merged_;
};

}  // namespace

WorldStatus describe_world(const World& world, const JobStep& step, Grouping grouping) {
  Matcher matcher(world, step.size);
  const std::optional<Holdup> holdup = find_holdup(world, matcher);
  const bool deadlocked = !find_stuck_ranks(world, matcher, Certainty::kLikely).empty();
  Grouper grouper(world, step.size, matcher, grouping, holdup ? holdup->awaited_ranks : RankSet());
  return {step.size, step.spawned, grouper.groups(), progress_of(world, holdup, deadlocked)};
}

}  // namespace hpcdiag::hangs
