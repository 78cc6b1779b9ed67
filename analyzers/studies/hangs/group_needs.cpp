// The part of Matcher for calls that involve a group: collectives, calls on windows, MPI_Finalize.
#include <algorithm>

#include "analyzers/studies/hangs/needs.hpp"

namespace hpcdiag::hangs {
namespace {

using format::Action;
using State = Need::State;

enum class Presence { kEntered, kNotYet, kEnteredAnother };

uint64_t finished(const Rank& rank, uint32_t group, const std::string& function) {
  const auto found = rank.finished_collectives.find({group, function});
  return found == rank.finished_collectives.end() ? 0 : found->second;
}

Presence presence_in(const Rank& rank, const Rank& other, const Operation& collective) {
  const Membership& theirs = other.communicators.at(collective.communicator);
  const std::string& function = collective.call->function;
  if (theirs.collectives < collective.number) return Presence::kNotYet;
  bool differs = false;
  if (const EnteredCollective* entered = theirs.entered(collective.number)) {
    const bool has_roots = !theirs.is_inter && entered->root >= 0 && collective.peer >= 0;
    differs =
        entered->call->function != function || (has_roots && entered->root != collective.peer);
  } else if (theirs.collectives == collective.number) {
    differs = theirs.latest && theirs.latest->function != function;
  } else if (collective.blocking && collective.call->traits().is_blocking_collective()) {
    // `other` is further on, so it must have finished more calls of this function than `rank` has.
    differs = finished(other, theirs.group, function) <= finished(rank, theirs.group, function);
  }
  return differs ? Presence::kEnteredAnother : Presence::kEntered;
}

// A put or get may wait too, where MPI delays the start of its epoch.
bool may_wait_on_window(const format::MpiFunction& function) {
  const bool on_window = function.win != format::kAbsent ||
                         (function.frees && function.frees.kind == format::ObjectKind::kWindow);
  return on_window && (function.nonlocal || function.target_disp != format::kAbsent ||
                       function.action == Action::kAwaitOrigins);
}

// Whether `other` is a likely reason for a wait in such a call.
bool holds_up(const Rank& rank, const Rank& other, Action action) {
  if (action == Action::kAwaitOrigins) return other.one_sided.completes < rank.one_sided.posts;
  if (action == Action::kBeginAccess || action == Action::kEndAccess)
    return other.one_sided.posts <= rank.one_sided.completes;
  const bool waits_for_lock = std::ranges::any_of(other.waits, [](const Wait& wait) {
    return wait.window != kUnknownCommunicator && wait.call->traits().action != Action::kLock;
  });
  return other.one_sided.open_locks > 0 && !waits_for_lock;
}

}  // namespace

Matcher::Absence Matcher::absent_from(int rank, const Peers& members,
                                      const Operation& collective) const {
  const Rank& own = world_.ranks.at(rank);
  const format::MpiFunction& traits = collective.call->traits();
  Absence absent;
  for (const int member : members.ranks) {
    if (member == rank) continue;
    const Presence presence = presence_in(own, world_.ranks.at(member), collective);
    if (presence != Presence::kEntered) absent.peers.add(member);
    absent.mismatched = absent.mismatched || presence == Presence::kEnteredAnother;
  }
  absent.peers.needs_all = traits.synchronizes(/*moves_data=*/true);
  const bool some_finalized = static_cast<int64_t>(members.ranks.size()) <
                              own.communicators.at(collective.communicator).members;
  if (absent.peers.ranks.empty() && some_finalized && traits.is_blocking_collective() &&
      traits.synchronizes(/*moves_data=*/false)) {
    absent.peers.add(world_.finalized.ranges().front().first);
  }
  return absent;
}

Matcher::Absence Matcher::absent_from_start(int rank, const Peers& members,
                                            const Operation& start) const {
  const PersistentCollective& own =
      world_.ranks.at(rank).communicators.at(start.communicator).persistent.at(start.number);
  Absence absent;
  for (const int member : members.ranks) {
    const Membership& theirs = world_.ranks.at(member).communicators.at(start.communicator);
    const auto same = theirs.persistent.find(start.number);
    const bool known = same != theirs.persistent.end();
    const EnteredCollective* entered = theirs.entered(start.number);
    const CallPtr init = known ? same->second.init : entered != nullptr ? entered->call : nullptr;
    const bool differs = init && init->function != own.init->function;
    if (differs || theirs.collectives < start.number || (known && same->second.starts < own.starts))
      absent.peers.add(member);
    absent.mismatched = absent.mismatched || differs;
  }
  absent.peers.needs_all =
      own.init->traits().synchronization != format::Synchronization::kNotGuaranteed;
  return absent;
}

Need Matcher::collective_need(int rank, const Operation& collective) {
  const Peers* members = members_of(rank, collective.communicator);
  if (members == nullptr) return {.operation = &collective};
  std::string kind = collective.call->function;
  const bool is_start = collective.call->traits().action == Action::kStart;
  if (is_start) {
    const auto& made = world_.ranks.at(rank).communicators.at(collective.communicator).persistent;
    const auto own = made.find(collective.number);
    if (own == made.end()) return {.operation = &collective};
    kind = own->second.init->function + std::to_string(own->second.starts);
  }
  const auto [entry, is_new] =
      collectives_.try_emplace({collective.communicator, collective.number, kind, collective.peer});
  Absence& absent = entry->second;
  if (is_new) {
    absent = is_start ? absent_from_start(rank, *members, collective)
                      : absent_from(rank, *members, collective);
  }
  // A fence may be ending transfers, whoever is absent.
  const Rank& own = world_.ranks.at(rank);
  const bool moves_data = collective.call->traits().action == Action::kFence &&
                          own.one_sided.bytes_in_flight / kSlowestBytesPerSecond > own.stalled_s;
  if (absent.peers.ranks.empty() || moves_data) return {.operation = &collective};
  return {absent.peers.needs_all ? State::kOpen : State::kUnmatched, &absent.peers, &collective,
          false, absent.mismatched};
}

// An epoch's group and a lock's target are not recorded, so any member of the window may end the
// wait. The likely ones come first, and are those that reports name.
Need Matcher::window_need(int rank, const Wait& wait) {
  const Peers* members = members_of(rank, wait.window);
  if (members == nullptr) return {};
  const Rank& own = world_.ranks.at(rank);
  const Action action = wait.call->traits().action;
  const auto [entry, is_new] = windows_.try_emplace({wait.window, action});
  auto& [peers, bytes] = entry->second;
  if (is_new) {
    peers.ranks = members->ranks;
    const auto unlikely = std::stable_partition(
        peers.ranks.begin(), peers.ranks.end(),
        [&](int other) { return holds_up(own, world_.ranks.at(other), action); });
    std::for_each(peers.ranks.begin(),
                  unlikely == peers.ranks.begin() ? peers.ranks.end() : unlikely,
                  [&set = peers.set](int other) { set.add(other); });
    for (const int member : members->ranks)
      bytes = std::max(bytes, world_.ranks.at(member).one_sided.bytes_in_flight);
  }
  return {may_be_under_way(bytes, own.stalled_s) ? State::kMoving : State::kUnmatched, &peers};
}

Need Matcher::need_without_operations(int rank, const Wait& wait) {
  const std::string& function = wait.call->function;
  if (wait.finalizes) {
    const Peers* others = all_but_those_in(function);
    outside_function_.at(function).needs_all = true;
    return others->ranks.empty() ? Need{} : Need{State::kOpen, others};
  }
  const format::MpiFunction& traits = wait.call->traits();
  if (!may_wait_on_window(traits) || wait.in_callback || world_.connected) return {};
  if (wait.window != kUnknownCommunicator) return window_need(rank, wait);
  if (traits.shape == format::Shape::kNone && traits.action != Action::kAwaitOrigins) return {};
  const Peers* others = all_but_those_in(function);
  const bool alone_in_it = others->ranks.size() + 1 == world_.ranks.size();
  if (!alone_in_it || others->ranks.empty()) return {};
  return {State::kUnmatched, others, nullptr, true};
}

}  // namespace hpcdiag::hangs
