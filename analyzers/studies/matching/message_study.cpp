// Brings the two sides of each envelope together. A side is held only until its peer has been read.
#include <fmt/core.h>

#include "analyzers/capture/job_step.hpp"
#include "analyzers/framework/study.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/matching/message_stops.hpp"

namespace hpcdiag::messages {
namespace {

constexpr size_t kPredefinedCommunicators = 2;

using Mismatches = std::map<std::tuple<Fit, uint64_t, uint64_t>, Mismatch>;
using Races = std::map<std::tuple<Race::Kind, uint64_t, uint64_t>, Race>;

void add(Mismatches& all, Mismatch added) {
  const Misfit& misfit = added.misfit;
  const auto [entry, is_new] =
      all.try_emplace({misfit.fit, misfit.receive.call, misfit.send.call}, added);
  if (is_new) return;
  Mismatch& known = entry->second;
  if (added.envelope && (!known.envelope || added.envelope < known.envelope))
    std::swap(known, added);
  known.senders.merge(added.senders);
  known.receivers.merge(added.receivers);
  known.receiver_stopped = known.receiver_stopped || added.receiver_stopped;
}

void add(Races& all, Race added) {
  const auto [entry, is_new] = all.try_emplace({added.kind, added.wildcard, added.rival}, added);
  if (is_new) return;
  Race& known = entry->second;
  if (added.rank < known.rank) std::swap(known, added);
  known.receivers.merge(added.receivers);
  known.taken_from.merge(added.taken_from);
  known.sources.merge(added.sources);
}

// Some ranks of one MPI_COMM_WORLD.
class World {
 public:
  World() = default;
  World(const Process& process, Symbols& symbols, int rank, Catalog& catalog) {
    RankMessages own = read_messages(process, symbols, rank, catalog);
    visited_.add(rank);
    if (!own.is_exact) inexact_.add(rank);
    if (!own.pool.empty()) pooling_.add(rank);
    if (process.mpi_state() != format::MpiState::kFinalized) {
      unfinished_.add(rank);
      if (!own.wildcards.empty())
        stopped_[rank] = {std::move(own.wildcards), std::move(own.waiting_probes), {}};
    }
    for (const auto& site : process.records<format::MpiSiteRecord>()) {
      const format::MpiFunction& function = process.function(site);
      if (function.send_mode == format::SendMode::kSynchronous) synchronous_.add(rank);
      if (function.receives_message()) receiving_.add(rank);
    }
    // A collective that leaves out the wildcard's rank can pass the word on too.
    if (process.records<format::MpiCommunicatorRecord>().size() > kPredefinedCommunicators)
      receiving_.add(rank);
    for (const uint64_t call : own.untyped_calls) untyped_[call].add(rank);
    pool_ = std::move(own.pool);
    exchanges_ = std::move(own.exchanges);
    for (Race& race : own.races) add(races_, std::move(race));
    for (Race& race : own.exchange_races) add(exchange_races_, std::move(race));
    for (auto& [key, side] : own.sides) {
      const auto& [envelope, sends] = key;
      const int peer = sends ? envelope.receiver : envelope.sender;
      if (peer != rank) {
        held_[{peer, envelope, sends}] = std::move(side);
      } else if (const auto other = own.sides.find({envelope, !sends}); other == own.sides.end()) {
        compare_alone(catalog, {peer, envelope, sends}, side);
      } else if (sends) {
        compare(catalog, envelope, side, other->second);
      }
    }
  }

  void merge(const World& other, const Catalog& catalog) {
    is_ambiguous_ = is_ambiguous_ || other.is_ambiguous_ || visited_.overlaps(other.visited_);
    inexact_.merge(other.inexact_);
    unfinished_.merge(other.unfinished_);
    pooling_.merge(other.pooling_);
    synchronous_.merge(other.synchronous_);
    receiving_.merge(other.receiving_);
    pool_.merge(other.pool_);
    for (const auto& [call, ranks] : other.untyped_) untyped_[call].merge(ranks);
    stopped_.insert(other.stopped_.begin(), other.stopped_.end());
    for (const auto& [key, mismatch] : other.mismatches_) add(mismatches_, mismatch);
    for (const auto& [key, race] : other.races_) add(races_, race);
    for (const auto& [key, race] : other.exchange_races_) add(exchange_races_, race);
    for (const auto& [call, exchange] : other.exchanges_) {
      exchanges_[call].sending_first.merge(exchange.sending_first);
      exchanges_[call].others.merge(exchange.others);
    }
    meet(other, catalog);
    visited_.merge(other.visited_);
  }

  void finish(int size, Matching& matching) {
    const bool is_whole = visited_.missing_below(size).empty() && inexact_.empty();
    if (is_whole && unfinished_.empty()) {
      if (auto mismatch = pool_.compare(matching.catalog)) add(mismatches_, std::move(*mismatch));
      std::ranges::move(pool_.gaps(matching.catalog), std::back_inserter(matching.gaps));
    } else if (!pool_.empty() && !unfinished_.empty()) {
      matching.not_compared = fmt::format(
          "{} did not finish MPI_Finalize, and some messages are compared only in total",
          ranks_text(unfinished_));
    }
    for (const auto& [call, ranks] : untyped_)
      matching.gaps.push_back({Gap::Kind::kUnknownType, call, ranks});
    if (!inexact_.empty())
      matching.not_compared = fmt::format("messages of {} went unrecorded", ranks_text(inexact_));
    for (const auto& [rank, stopped] : stopped_) {
      if (!is_whole || !pooling_.empty()) break;
      if (auto found = stopped.misfit_wildcard(matching.catalog)) add(mismatches_, *found);
      if (auto found = stopped.starved_receive()) add(races_, *found);
    }
    if (is_ambiguous_) {
      if (!mismatches_.empty())
        matching.not_compared = "the capture does not hold exactly one MPI_COMM_WORLD";
      return;
    }
    for (auto& [key, mismatch] : mismatches_) matching.mismatches.push_back(std::move(mismatch));
    for (auto& [key, race] : races_) {
      if (!may_be_ordered(matching.catalog, race)) matching.races.push_back(std::move(race));
    }
    for (auto& [key, race] : exchange_races_) {
      const Exchange& exchange = exchanges_[race.wildcard];
      if (exchange.others.empty() &&
          !exchange.sending_first.missing_below(size).overlaps(race.sources))
        matching.races.push_back(std::move(race));
    }
  }

 private:
  using HeldKey = std::tuple<int, Envelope, bool>;  // the peer, and whether this side sends

  void meet(const World& other, const Catalog& catalog) {
    for (const auto& [key, side] : other.held_) {
      const auto& [peer, envelope, sends] = key;
      if (!visited_.contains(peer)) {
        held_.emplace(key, side);
        continue;
      }
      const auto own =
          held_.extract({sends ? envelope.sender : envelope.receiver, envelope, !sends});
      if (own.empty()) {
        compare_alone(catalog, key, side);
      } else {
        compare(catalog, envelope, sends ? side : own.mapped(), sends ? own.mapped() : side);
      }
    }
    for (const RankSet::Range range : other.visited_.ranges()) {
      auto each = held_.lower_bound({range.first, {.receiver = INT32_MIN}, false});
      for (; each != held_.end() && std::get<0>(each->first) <= range.last;
           each = held_.erase(each))
        compare_alone(catalog, each->first, each->second);
    }
  }

  void compare(const Catalog& catalog, const Envelope& envelope, const Side& sends,
               const Side& receives) {
    for (const auto& misfit :
         {first_misfit(catalog, sends, receives), early_ready_send(catalog, sends, receives)}) {
      if (!misfit) continue;
      Mismatch mismatch{{}, {}, envelope, *misfit, receives.communicator, !receives.is_finalized};
      mismatch.senders.add(envelope.sender);
      mismatch.receivers.add(envelope.receiver);
      add(mismatches_, std::move(mismatch));
    }
    const auto stopped = stopped_.find(envelope.receiver);
    if (stopped != stopped_.end() && stopped->second.needs(catalog, envelope, sends, receives))
      stopped->second.envelopes[envelope] = {sends, receives};
  }

  // The peer has no such envelope, but may have pooled its messages.
  void compare_alone(const Catalog& catalog, const HeldKey& key, const Side& side) {
    const auto& [peer, envelope, sends] = key;
    if (pooling_.contains(peer)) return pool_.add(sends, envelope, side);
    compare(catalog, envelope, sends ? side : Side{}, sends ? Side{} : side);
  }

  // A synchronous send tells its rank that the wildcard has matched, and that rank may tell others.
  bool may_be_ordered(const Catalog& catalog, const Race& race) const {
    return race.kind != Race::Kind::kStarved && race.taken_from.overlaps(synchronous_) &&
           (race.sources.overlaps(receiving_) ||
            !catalog.calls.at(race.wildcard).traits().is_blocking());
  }

  RankSet visited_;
  RankSet inexact_;
  RankSet unfinished_;
  RankSet pooling_;
  RankSet synchronous_;
  RankSet receiving_;
  bool is_ambiguous_ = false;  // it is several launches that cannot be told apart
  std::map<HeldKey, Side> held_;
  Pool pool_;
  std::map<uint64_t, RankSet> untyped_;  // by call
  std::map<int, StoppedRank> stopped_;
  Mismatches mismatches_;
  Races races_;
  Races exchange_races_;
  std::map<uint64_t, Exchange> exchanges_;
  HPCDIAG_FIELDS(visited_, inexact_, unfinished_, pooling_, synchronous_, receiving_, is_ambiguous_,
                 held_, pool_, untyped_, stopped_, mismatches_, races_, exchange_races_, exchanges_)
};

class MessageStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr) return;
    const auto [step, rank] = RankId::in_comm_world(process);
    worlds_[step].merge(World(process, symbols, rank, catalog_), catalog_);
  }

  void merge(const MessageStudy& other) {
    catalog_.merge(other.catalog_);
    for (const auto& [step, world] : other.worlds_) worlds_[step].merge(world, catalog_);
  }

  Matching finish() {
    Matching matching;
    matching.catalog = std::move(catalog_);
    for (auto& [step, world] : worlds_) world.finish(step.size, matching);
    return matching;
  }

 private:
  Catalog catalog_;
  std::map<JobStep, World> worlds_;
  HPCDIAG_FIELDS(catalog_, worlds_)
};

}  // namespace
}  // namespace hpcdiag::messages

namespace hpcdiag::studies {

Study message_study() {
  return define_study<&messages::MessageStudy::finish>();
}

}  // namespace hpcdiag::studies
