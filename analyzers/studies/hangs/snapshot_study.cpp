#include "analyzers/studies/hangs/snapshot.hpp"

#include <algorithm>

#include "analyzers/framework/study.hpp"
#include "analyzers/studies/hangs/rank_reader.hpp"

namespace hpcdiag::hangs {
namespace {

using format::MpiState;

// A launcher that ends the job for a rank's exit does so within this time.
constexpr double kOutlivedS = 3;

// Launches that cannot be told apart follow one another, so the latest is the one that may hang.
void keep_latest(World& world, int number, Rank rank) {
  const auto known = world.ranks.find(number);
  if (known == world.ranks.end() || known->second.started < rank.started) {
    world.ranks[number] = std::move(rank);
  }
}

class SnapshotStudy {
 public:
  void visit(const Process& process, Symbols& symbols) { snapshot_.visit(process, &symbols); }
  void merge(const SnapshotStudy& other) { snapshot_.merge(other.snapshot_); }
  Snapshot finish() { return std::move(snapshot_); }

 private:
  Snapshot snapshot_;
  HPCDIAG_FIELDS(snapshot_)
};

}  // namespace

double unix_seconds(const Process& process, uint64_t time_ns) {
  return to_seconds(process.info().start_unix_ns) + process.since_start_s(time_ns);
}

double World::common_moment() const {
  double moment = last_seen;
  for (const auto& [number, rank] : ranks) {
    if (!has_left(rank)) moment = std::min(moment, rank.last_seen);
  }
  return moment;
}

bool World::has_left(const Rank& rank) const {
  return rank.life != Rank::Life::kUnfinished && rank.stalled_s == 0 &&
         last_seen - rank.last_seen >= kOutlivedS;
}

const EnteredCollective* Membership::entered(uint64_t number) const {
  const auto found = std::ranges::find(recent, number, &EnteredCollective::number);
  return found == recent.end() ? nullptr : &*found;
}

void Snapshot::visit(const Process& process, Symbols* symbols, bool is_dead) {
  CallReader calls(process, symbols, calls_);
  if (process.mpi() == nullptr) {
    if (!process.sealed()) others_.without_mpi[process.rank()] = read_work(process, calls).threads;
    return;
  }
  const auto [step, number] = RankId::in_comm_world(process);
  World& world = worlds_[step];
  world.last_seen = std::max(world.last_seen, unix_seconds(process, process.info().last_ns));
  world.connected =
      world.connected || step.spawned ||
      std::ranges::any_of(process.records<format::MpiSiteRecord>(),
                          [&](const format::MpiSiteRecord& site) {
                            return process.function(site).action == format::Action::kConnect;
                          });
  if (process.mpi_state() != MpiState::kFinalized) {
    Rank rank = read_rank(process, calls);
    if (is_dead) {
      rank.life = Rank::Life::kExited;
      rank.stalled_s = 0;
    }
    return keep_latest(world, number, std::move(rank));
  }
  world.finalized.add(number);
  if (!process.sealed() && !is_dead) {
    world.finalized_and_running.add(number);
    world.without_mpi[number] = read_work(process, calls).threads;
  }
  world.last_finalized =
      std::max(world.last_finalized, unix_seconds(process, process.mpi()->finalizing_ns));
}

void Snapshot::merge(const Snapshot& other) {
  others_.without_mpi.insert(other.others_.without_mpi.begin(), other.others_.without_mpi.end());
  for (const auto& [step, theirs] : other.worlds_) {
    World& world = worlds_[step];
    for (const auto& [number, rank] : theirs.ranks) keep_latest(world, number, rank);
    world.connected = world.connected || theirs.connected;
    world.finalized.merge(theirs.finalized);
    world.finalized_and_running.merge(theirs.finalized_and_running);
    world.without_mpi.insert(theirs.without_mpi.begin(), theirs.without_mpi.end());
    world.last_finalized = std::max(world.last_finalized, theirs.last_finalized);
    world.last_seen = std::max(world.last_seen, theirs.last_seen);
  }
}

}  // namespace hpcdiag::hangs

namespace hpcdiag::studies {

Study snapshot_study() {
  return define_study<&hangs::SnapshotStudy::finish>();
}

}  // namespace hpcdiag::studies
