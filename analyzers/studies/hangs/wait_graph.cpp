#include "analyzers/studies/hangs/wait_graph.hpp"

#include <algorithm>

namespace hpcdiag::hangs {
namespace {

using State = Need::State;

// Each node is free once all of its inputs are, or once any is.
class Graph {
 public:
  using Node = size_t;

  Node add_free() { return add(0); }
  Node add_any() { return add(1); }
  Node add_all(size_t inputs) { return add(inputs); }
  void connect(Node input, Node node) { nodes_[input].outputs.push_back(node); }

  void propagate() {
    std::vector<Node> freed;
    for (Node node = 0; node < nodes_.size(); ++node) {
      if (is_free(node)) freed.push_back(node);
    }
    while (!freed.empty()) {
      const Node input = freed.back();
      freed.pop_back();
      for (const Node node : nodes_[input].outputs) {
        if (!is_free(node) && --nodes_[node].missing == 0) freed.push_back(node);
      }
    }
  }

  bool is_free(Node node) const { return nodes_[node].missing == 0; }

 private:
  struct Entry {
    size_t missing;
    std::vector<Node> outputs;
  };

  Node add(size_t missing) {
    nodes_.push_back({missing, {}});
    return nodes_.size() - 1;
  }

  std::vector<Entry> nodes_;
};

class Search {
 public:
  Search(const World& world, Matcher& matcher, Certainty certainty, double stalled_s)
      : world_(world),
        matcher_(matcher),
        certainty_(certainty),
        stalled_since_(world.common_moment() - stalled_s),
        free_(graph_.add_free()),
        never_(graph_.add_any()) {}

  std::map<int, Blocked> run() {
    for (const auto& [number, rank] : world_.ranks) rank_nodes_[number] = graph_.add_any();
    for (const auto& [number, rank] : world_.ranks) {
      const Graph::Node node = rank_nodes_[number];
      if (world_.has_left(rank)) continue;
      if (rank.waits.empty() || rank.last_seen - rank.alone_s > stalled_since_) {
        graph_.connect(free_, node);
        continue;
      }
      for (const Wait& wait : rank.waits) graph_.connect(add_wait(number, wait), node);
    }
    graph_.propagate();

    std::map<int, Blocked> stuck;
    for (const auto& [number, steps] : steps_) {
      if (!graph_.is_free(rank_nodes_[number])) stuck[number] = explain(number, steps);
    }
    return stuck;
  }

 private:
  Graph::Node rank_node(int rank) const {
    if (const auto found = rank_nodes_.find(rank); found != rank_nodes_.end()) return found->second;
    const bool gone = world_.finalized.contains(rank) && world_.last_finalized <= stalled_since_;
    return gone ? never_ : free_;
  }

  Graph::Node need_node(const Need& need) {
    if (need.state == State::kMoving || need.peers == nullptr ||
        (need.guessed && certainty_ == Certainty::kProven)) {
      return free_;
    }
    const auto [entry, is_new] = peer_nodes_.try_emplace(need.peers);
    if (is_new) {
      const std::vector<int>& ranks = need.peers->ranks;
      entry->second = need.peers->needs_all ? graph_.add_all(ranks.size()) : graph_.add_any();
      for (const int rank : ranks) graph_.connect(rank_node(rank), entry->second);
      // A wildcard's list leaves out those that have finalized.
      if (!need.peers->needs_all && world_.last_finalized > stalled_since_) {
        graph_.connect(free_, entry->second);
      }
    }
    return entry->second;
  }

  bool has_moved_lately(int number) const {
    const Rank& rank = world_.ranks.at(number);
    return rank.last_seen - rank.stalled_s > stalled_since_;
  }

  // One of the needs at least is not met, or the call would have returned. So the thread is stuck
  // if all are, and also if it needs them all and one that is certainly open is.
  Graph::Node add_wait(int rank, const Wait& wait) {
    if (wait.polling && certainty_ == Certainty::kProven) return free_;
    std::vector<Need> needs = matcher_.needs_of(rank, wait);
    const bool just_met = std::ranges::any_of(needs, [this](const Need& need) {
      return need.state == State::kDone && has_moved_lately(need.peers->ranks.front());
    });
    std::erase_if(needs, [](const Need& need) { return need.state == State::kDone; });
    if (needs.empty()) return free_;

    std::vector<Graph::Node> required = {graph_.add_any()};
    if (just_met) graph_.connect(free_, required.front());  // the call may be about to return
    for (const Need& need : needs) {
      const Graph::Node node = need_node(need);
      graph_.connect(node, required.front());
      if (wait.needs_all && need.state == State::kOpen) required.push_back(node);
      steps_[rank].push_back({&wait, need});
    }
    const Graph::Node thread = graph_.add_all(required.size());
    for (const Graph::Node node : required) graph_.connect(node, thread);
    return thread;
  }

  int stuck_peer(int rank, const Need& need) {
    const Peers& peers = *need.peers;
    const auto [entry, is_new] = stuck_peers_.try_emplace(&peers);
    std::vector<int>& first_two = entry->second;
    for (size_t at = 0; is_new && at < peers.ranks.size() && first_two.size() < 2; ++at) {
      if (!graph_.is_free(rank_node(peers.ranks[at]))) first_two.push_back(peers.ranks[at]);
    }
    const int peer = first_two.front() == rank ? first_two.back() : first_two.front();
    const bool wildcard_alone = peer == rank && need.operation != nullptr &&
                                need.operation->peer == format::kAnyPeer &&
                                !world_.finalized.empty();
    return wildcard_alone ? world_.finalized.ranges().front().first : peer;
  }

  Blocked explain(int rank, const std::vector<Blocked>& steps) {
    const auto weight = [&](const Blocked& step) {
      const bool receives = step.need.operation != nullptr &&
                            step.need.operation->kind == format::OperationKind::kReceive;
      const bool stuck = !graph_.is_free(need_node(step.need));
      return std::tuple(
          stuck, step.need.state,
          receives && matcher_.near_miss(rank, *step.need.operation).second != nullptr);
    };
    Blocked best = *std::max_element(
        steps.begin(), steps.end(),
        [&](const Blocked& a, const Blocked& b) { return weight(a) < weight(b); });
    best.peer = stuck_peer(rank, best.need);
    return best;
  }

  const World& world_;
  Matcher& matcher_;
  Certainty certainty_;
  double stalled_since_;
  Graph graph_;
  Graph::Node free_;
  Graph::Node never_;
  std::map<int, Graph::Node> rank_nodes_;
  std::map<const Peers*, Graph::Node> peer_nodes_;
  std::map<const Peers*, std::vector<int>> stuck_peers_;
  std::map<int, std::vector<Blocked>> steps_;  // candidates, without their peer
};

}  // namespace

std::map<int, Blocked> find_stuck_ranks(const World& world, Matcher& matcher, Certainty certainty,
                                        double stalled_s) {
  return Search(world, matcher, certainty, std::max(stalled_s, kShortestStallS)).run();
}

}  // namespace hpcdiag::hangs
