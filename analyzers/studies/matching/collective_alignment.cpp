#include "analyzers/studies/matching/collective_alignment.hpp"

#include <algorithm>

namespace hpcdiag::collectives {
namespace {

uint64_t calls_in(const RankSums& rank) {
  uint64_t calls = 0;
  for (const auto& [each, sums] : rank.sums) calls += sums.positions.plain;
  return calls;
}

bool align_communicator(AlignedSums& aligned, uint64_t identity) {
  auto& [one, two] = aligned.ranks;
  const Communicator& first = one.history.communicators.at(identity);
  const Communicator& second = two.history.communicators.at(identity);
  const uint64_t fewest = std::min(first.collectives, second.collectives);
  const uint64_t until = std::max(one.earliest(identity), two.earliest(identity));
  const bool ended_apart = first.collectives != second.collectives &&
                           (first.collectives == fewest ? first.freed || one.history.finalized
                                                        : second.freed || two.history.finalized);
  aligned.have_ended_apart = aligned.have_ended_apart || ended_apart;
  aligned.latest = until > fewest ? fewest + 1 : until;
  if (until > fewest) return ended_apart;
  one.take_back(identity, until);
  two.take_back(identity, until);
  return true;
}

bool align_communicators(AlignedSums& aligned, uint64_t set) {
  uint64_t surplus = aligned.ranks[0].set.identities - aligned.ranks[1].set.identities;
  const bool have_the_same = surplus == 0;
  for (const int side : {0, 1}) {
    RankSums& own = aligned.ranks[side];
    const History& other = aligned.ranks[1 - side].history;
    for (const auto& [identity, communicator] : own.history.communicators) {
      if (communicator.set != set) continue;
      const auto theirs = other.communicators.find(identity);
      if (theirs != other.communicators.end()) {
        if (theirs->second.set != set || (side == 0 && !align_communicator(aligned, identity)))
          return false;
      } else if (have_the_same) {  // the other rank freed it long ago
        if (!communicator.freed && !own.history.finalized) return false;
      } else if (!communicator.freed) {  // the other rank has not made it yet
        if (own.earliest(identity) != 0) return false;
        own.take_back(identity, 0);
        surplus += side == 0 ? -identity : identity;
      }
    }
  }
  return surplus == 0;
}

}  // namespace

RankSums::RankSums(const History& whole, uint64_t key) : history(whole), set(whole.sets.at(key)) {
  restore();
}

uint64_t RankSums::earliest(uint64_t identity) const {
  uint64_t number = history.communicators.at(identity).collectives;
  while (number != 0 && history.find({identity, number}) != nullptr) --number;
  return number;
}

void RankSums::take_back(uint64_t identity, uint64_t until) {
  for (uint64_t number = history.communicators.at(identity).collectives; number > until; --number) {
    const Entered& call = *history.find({identity, number});
    const auto here = format::PositionSums::at(format::position_of(identity, number));
    sums[call.calls].positions -= here;
    sums[call.calls].hashes -= here * call.arguments.hash();
  }
}

void RankSums::restore() {
  sums.clear();
  for (const Calls* calls : set.calls)
    sums[calls] = {calls->record.positions, calls->record.all_hashes()};
}

std::optional<AlignedSums> align(const History& one, const History& two, uint64_t set) {
  AlignedSums aligned{{RankSums(one, set), RankSums(two, set)}};
  const auto& [first, second] = aligned.ranks;
  if (!first.set.is_whole || !second.set.is_whole || first.set.has_unknown_amounts ||
      second.set.has_unknown_amounts || !align_communicators(aligned, set)) {
    return std::nullopt;
  }
  if (first.set.communicators == 1 && first.set.identities == second.set.identities)
    aligned.only = first.set.identities;
  if (aligned.only != 0 &&
      !(one.communicators.contains(aligned.only) && two.communicators.contains(aligned.only))) {
    aligned.latest = std::min(calls_in(first), calls_in(second)) + 1;
    aligned.have_ended_apart = calls_in(first) != calls_in(second);
  }
  return aligned;
}

}  // namespace hpcdiag::collectives
