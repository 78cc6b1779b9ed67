#include "analyzers/studies/hangs/needs.hpp"

#include <algorithm>

namespace hpcdiag::hangs {
namespace {

using format::OperationKind;
using State = Need::State;

constexpr double kLongestLatencyS = 2;

bool same_communicator(const Operation& a, const Operation& b) {
  return a.communicator == b.communicator || a.communicator == kUnknownCommunicator ||
         b.communicator == kUnknownCommunicator;
}

bool tags_match(const Operation& send, const Operation& receive) {
  return receive.tag == format::kAnyTag || receive.tag == send.tag;
}

bool matches(const Operation& send, const Operation& receive) {
  return send.kind == OperationKind::kSend && receive.kind == OperationKind::kReceive &&
         same_communicator(send, receive) && tags_match(send, receive);
}

double bytes_between(const Operation& send, const Operation& receive) {
  return static_cast<double>(std::min(send.bytes, receive.bytes));
}

}  // namespace

bool may_be_under_way(double bytes, double stalled_s) {
  return stalled_s < kLongestLatencyS + bytes / kSlowestBytesPerSecond;
}

Matcher::Matcher(const World& world, int size) : world_(world), size_(size) {
  for (const auto& [number, rank] : world.ranks) {
    const auto note_sender = [this, sender = number](int receiver) {
      std::vector<int>& senders = senders_[receiver];
      if (senders.empty() || senders.back() != sender) senders.push_back(sender);
    };
    for (const auto& [identity, membership] : rank.communicators) members_[identity].add(number);
    for (const auto& [peer, flow] : rank.flows) {
      if (flow.sent != 0) note_sender(peer);
    }
    for (const Operation& operation : rank.posted) {
      if (operation.kind == OperationKind::kCollective) continue;
      posted_[{number, operation.peer}].push_back(&operation);
      if (operation.kind == OperationKind::kSend) note_sender(operation.peer);
    }
  }
}

const Rank* Matcher::find(int rank) const {
  const auto found = world_.ranks.find(rank);
  return found == world_.ranks.end() ? nullptr : &found->second;
}

// Sends that have returned, less receives that have ended.
Matcher::InFlight Matcher::in_flight(int from, int to) const {
  const Rank& sender = world_.ranks.at(from);
  const Rank& receiver = world_.ranks.at(to);
  InFlight result{.known = !sender.flows_are_partial && !receiver.flows_are_partial};
  uint64_t messages = 0;
  if (const auto flow = sender.flows.find(to); flow != sender.flows.end()) {
    messages = flow->second.sent;
    result.bytes = static_cast<double>(flow->second.sent_bytes);
  }
  if (const auto flow = receiver.flows.find(from); flow != receiver.flows.end()) {
    messages -= flow->second.received;
    result.bytes = std::max(result.bytes - static_cast<double>(flow->second.received_bytes), 0.0);
  }
  result.messages = static_cast<int64_t>(messages);
  return result;
}

double Matcher::shared_stall(int rank, int peer) const {
  return std::min(world_.ranks.at(rank).stalled_s, world_.ranks.at(peer).stalled_s);
}

std::vector<int> Matcher::sources(int rank, const Operation& receive) const {
  if (receive.peer != format::kAnyPeer) {
    return find(receive.peer) != nullptr ? std::vector{receive.peer} : std::vector<int>{};
  }
  const auto senders = senders_.find(rank);
  return senders == senders_.end() ? std::vector<int>{} : senders->second;
}

const Peers* Matcher::one_peer(int rank) {
  if (rank < 0) return nullptr;
  Peers& peers = single_peers_[rank];
  if (peers.ranks.empty()) peers.add(rank);
  return &peers;
}

// A member that has finalized need not be listed: it will not send.
const Peers* Matcher::members_of(int rank, uint64_t communicator) {
  const auto& own = world_.ranks.at(rank).communicators;
  const auto membership = own.find(communicator);
  if (membership == own.end()) return nullptr;
  const Peers& members = members_.at(communicator);
  const bool others_finalized =
      !membership->second.is_inter && !world_.connected &&
      world_.ranks.size() + world_.finalized.size() == static_cast<uint64_t>(size_) &&
      !world_.finalized.empty();
  const bool whole = static_cast<int64_t>(members.ranks.size()) == membership->second.members;
  return whole || others_finalized ? &members : nullptr;
}

const Peers* Matcher::all_but_those_in(const std::string& function) {
  const auto [entry, is_new] = outside_function_.try_emplace(function);
  if (!is_new) return &entry->second;
  for (const auto& [number, rank] : world_.ranks) {
    const bool inside = std::any_of(rank.waits.begin(), rank.waits.end(), [&](const Wait& wait) {
      return wait.call->function == function;
    });
    if (!inside) entry->second.add(number);
  }
  return &entry->second;
}

Need::State Matcher::state_of_send(int rank, const Operation& send) const {
  const Rank* peer = find(send.peer);
  if (peer == nullptr) {
    return world_.finalized.contains(send.peer) ? State::kUnmatched : State::kMoving;
  }
  if (peer->has_hidden_operations || peer->holds_messages) return State::kMoving;
  const InFlight flight = in_flight(rank, send.peer);
  if (flight.known && flight.messages < (send.blocking ? 0 : 1)) return State::kDone;
  for (const int source : {rank, format::kAnyPeer}) {
    const auto receives = posted_.find({send.peer, source});
    if (receives == posted_.end()) continue;
    for (const Operation* receive : receives->second) {
      if (matches(send, *receive) &&
          may_be_under_way(bytes_between(send, *receive), shared_stall(rank, send.peer))) {
        return State::kMoving;
      }
    }
  }
  const bool may_receive = std::ranges::any_of(peer->waits, &Wait::needs_unknown);
  return may_receive ? State::kMoving : State::kUnmatched;
}

Need::State Matcher::state_of_receive(int rank, int source, const Operation& receive) const {
  const Rank& sender = world_.ranks.at(source);
  const InFlight flight = in_flight(source, rank);
  const double stalled_s = shared_stall(rank, source);
  // A negative count means that the message of the source's current blocking send has arrived.
  if (flight.known && flight.messages < 0 && sender.waits.size() == 1) return State::kOpen;

  State state = flight.known && flight.messages == 0 ? State::kOpen : State::kUnmatched;
  bool counts_differ = false;
  if (const auto sends = posted_.find({source, rank}); sends != posted_.end()) {
    for (const Operation* send : sends->second) {
      // MPI_Sendrecv counts its message when it returns, which may be long after the receiver has.
      counts_differ = counts_differ || (send->kind == OperationKind::kSend && send->blocking &&
                                        send->call->traits().receives_message());
      if (!matches(*send, receive) || (state == State::kOpen && !send->blocking)) continue;
      if (may_be_under_way(bytes_between(*send, receive), stalled_s)) return State::kMoving;
      state = State::kUnmatched;
    }
  }
  if (state == State::kOpen && !counts_differ) return state;

  const auto flow = sender.flows.find(rank);
  const bool may_have_sent =
      sender.has_hidden_operations || sender.flows_are_partial ||
      (flow != sender.flows.end() &&
       std::any_of(flow->second.latest_sends.begin(), flow->second.latest_sends.end(),
                   [&](const Operation& send) {
                     // A buffered send leaves no operation behind, whatever its size.
                     return matches(send, receive) ||
                            send.call->traits().send_mode == format::SendMode::kBuffered;
                   }));
  const double bytes = std::min(flight.bytes, static_cast<double>(receive.bytes));
  return may_have_sent && may_be_under_way(bytes, stalled_s) ? State::kMoving : State::kUnmatched;
}

Need Matcher::receive_need(int rank, const Operation& receive) {
  const bool wildcard = receive.peer == format::kAnyPeer;
  Need need{State::kOpen,
            wildcard ? members_of(rank, receive.communicator) : one_peer(receive.peer), &receive};
  if (need.peers == nullptr ||
      (!wildcard && find(receive.peer) == nullptr && !world_.finalized.contains(receive.peer))) {
    need.state = State::kMoving;
    return need;
  }
  // A finalized rank's sends are not in the snapshot, and one may have completed this receive.
  if (wildcard ? !world_.finalized.empty() : find(receive.peer) == nullptr) {
    need.state = State::kUnmatched;
  }
  for (const int source : sources(rank, receive)) {
    need.state = std::min(need.state, state_of_receive(rank, source, receive));
  }
  return need;
}

std::vector<Need> Matcher::needs_of(int rank, const Wait& wait) {
  if (wait.needs.empty()) return {need_without_operations(rank, wait)};
  std::vector<Need> needs;
  if (wait.needs_unknown) needs.emplace_back();
  for (const Operation& operation : wait.needs) {
    if (operation.kind == OperationKind::kSend) {
      needs.push_back({state_of_send(rank, operation), one_peer(operation.peer), &operation});
    } else if (operation.kind == OperationKind::kReceive) {
      needs.push_back(receive_need(rank, operation));
    } else {
      needs.push_back(collective_need(rank, operation));
    }
  }
  // Beside a collective that can never end, those that all ranks have entered do not matter.
  if (wait.needs_all && std::ranges::any_of(needs, &Need::mismatched)) {
    std::erase_if(needs, [](const Need& need) {
      return need.state == State::kMoving && need.operation != nullptr &&
             need.operation->kind == OperationKind::kCollective;
    });
  }
  return needs;
}

std::pair<int, const Operation*> Matcher::near_miss(int rank, const Operation& receive) const {
  const auto misses = [&](const Operation& send) {
    return send.kind == OperationKind::kSend &&
           same_communicator(send, receive) != tags_match(send, receive);
  };
  // A message that another receive of the rank is there for is not a near miss.
  const auto is_expected = [&](int source, const Operation& send) {
    const std::vector<Operation>& posted = world_.ranks.at(rank).posted;
    return std::any_of(posted.begin(), posted.end(), [&](const Operation& each) {
      return (each.peer == source || each.peer == format::kAnyPeer) && matches(send, each);
    });
  };
  for (const int source : sources(rank, receive)) {
    if (const auto sends = posted_.find({source, rank}); sends != posted_.end()) {
      for (const Operation* send : sends->second) {
        if (misses(*send) && !is_expected(source, *send)) return {source, send};
      }
    }
    const InFlight flight = in_flight(source, rank);
    const auto& flows = world_.ranks.at(source).flows;
    if (!flight.known || flight.messages <= 0 || !flows.contains(rank)) continue;
    // Sites come in the order of their first use, so the last is the likeliest.
    const std::vector<Operation>& sends = flows.at(rank).latest_sends;
    const auto stray = std::find_if(sends.rbegin(), sends.rend(), [&](const Operation& send) {
      return misses(send) && !is_expected(source, send);
    });
    const bool all_expected = std::count_if(sends.begin(), sends.end(), [&](const Operation& send) {
                                return !matches(send, receive) && is_expected(source, send);
                              }) >= flight.messages;
    if (stray != sends.rend() && !all_expected) return {source, &*stray};
  }
  return {format::kNoPeer, nullptr};
}

}  // namespace hpcdiag::hangs
