// What each waiting rank needs from the others, by matching its operations with theirs.
#pragma once

#include <tuple>

#include "analyzers/studies/hangs/snapshot.hpp"

namespace hpcdiag::hangs {

// Between two ranks that both sit in MPI, data is taken to move at least this fast.
inline constexpr double kSlowestBytesPerSecond = 1e6;

bool may_be_under_way(double bytes, double stalled_s);

// The ranks that could let an operation end. All that wait for the same ones share one list.
struct Peers {
  std::vector<int> ranks;
  RankSet set;
  bool needs_all = false;  // else any one of them may do

  void add(int rank) {
    ranks.push_back(rank);
    set.add(rank);
  }
};

struct Need {
  enum class State {
    kDone,
    kMoving,     // data may be on its way, or nothing is known
    kUnmatched,  // it has ended already, or takes a further call by the peers
    kOpen,       // it certainly takes a further call by the peers
  };

  State state = State::kMoving;
  const Peers* peers = nullptr;  // null if they are not known
  const Operation* operation = nullptr;
  bool guessed = false;     // the peers were not recorded, so they are all the others
  bool mismatched = false;  // one of them has entered another collective in its place
};

class Matcher {
 public:
  Matcher(const World& world, int size);

  // The result points into this object and the world.
  std::vector<Need> needs_of(int rank, const Wait& wait);

  // A message of the receive's source to `rank` that only its tag or communicator keeps from
  // matching; its sender comes with it.
  std::pair<int, const Operation*> near_miss(int rank, const Operation& receive) const;

 private:
  struct InFlight {
    bool known = false;
    int64_t messages = 0;
    double bytes = 0;
  };
  struct Absence {
    Peers peers;
    bool mismatched = false;
  };
  using CollectiveKey = std::tuple<uint64_t, uint64_t, std::string, int>;

  const Rank* find(int rank) const;
  InFlight in_flight(int from, int to) const;
  double shared_stall(int rank, int peer) const;
  std::vector<int> sources(int rank, const Operation& receive) const;
  const Peers* one_peer(int rank);
  const Peers* members_of(int rank, uint64_t communicator);
  const Peers* all_but_those_in(const std::string& function);
  Need::State state_of_send(int rank, const Operation& send) const;
  Need::State state_of_receive(int rank, int source, const Operation& receive) const;
  Need receive_need(int rank, const Operation& receive);
  Need collective_need(int rank, const Operation& collective);
  Absence absent_from(int rank, const Peers& members, const Operation& collective) const;
  Absence absent_from_start(int rank, const Peers& members, const Operation& start) const;
  Need window_need(int rank, const Wait& wait);
  Need need_without_operations(int rank, const Wait& wait);

  const World& world_;
  int size_;
  std::map<uint64_t, Peers> members_;
  std::map<int, std::vector<int>> senders_;  // by receiver: ranks that have sent or are sending
  std::map<std::pair<int, int>, std::vector<const Operation*>> posted_;  // by rank and peer
  std::map<int, Peers> single_peers_;
  std::map<std::string, Peers> outside_function_;
  std::map<CollectiveKey, Absence> collectives_;
  std::map<std::pair<uint64_t, format::Action>, std::pair<Peers, double>> windows_;  // and bytes
};

}  // namespace hpcdiag::hangs
