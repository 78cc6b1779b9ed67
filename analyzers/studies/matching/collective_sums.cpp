// Finds and names a mismatch that is older than two ranks' latest calls.
#include "analyzers/studies/matching/collective_sums.hpp"

#include <algorithm>

#include "analyzers/studies/matching/collective_comparison.hpp"
#include "analyzers/studies/matching/collective_surplus.hpp"

namespace hpcdiag::collectives {
namespace {

using format::CollectiveArguments;
using format::PositionSums;

CallId first_of(const Calls& calls) {
  return {calls.record.first_identity, calls.record.first_number};
}

// `known` with a range of numbers, if some call before it could not be compared.
std::optional<Mismatch> perhaps_not_first(const History& one, const History& two,
                                          const Mismatch* known) {
  if (known == nullptr || known->difference == Difference::kCommunicator) return std::nullopt;
  for (CallId id(known->identity, 1); id.second < known->earliest; ++id.second) {
    if (one.find(id) != nullptr && two.find(id) != nullptr) continue;
    Mismatch widened = *known;
    widened.earliest = id.second;
    return widened;
  }
  return std::nullopt;
}

class SumComparison {
 public:
  explicit SumComparison(AlignedSums aligned)
      : ranks_(std::move(aligned.ranks)),
        only_(aligned.only),
        latest_(aligned.latest),
        have_ended_apart_(aligned.have_ended_apart),
        surplus_(ranks_) {}

  std::optional<Mismatch> run(const Mismatch* known) {
    PositionSums excess = surplus_.excess();
    if (excess == PositionSums{}) return std::nullopt;
    if (only_ != 0) excess = narrow_by_checkpoints(excess);
    // After a call that one rank left out, the same numbers are not the same calls.
    if (have_ended_apart_) {
      for (RankSums& rank : ranks_) rank.restore();
    }
    surplus_.tally();

    if (const std::optional<Solution> solution = solve(excess)) {
      if (std::optional<Mismatch> found = name_solved(*solution)) return found;
    }
    std::optional<Mismatch> first = first_of_its_kind();
    if (known != nullptr && (only_ == 0 || known->latest <= latest_) &&
        (!first || first->identity != known->identity || known->latest <= first->latest)) {
      return only_ == 0 && !first ? perhaps_not_first(ranks_[0].history, ranks_[1].history, known)
                                  : std::nullopt;
    }
    if (first && (only_ == 0 || first->latest <= latest_)) return first;
    std::optional<Mismatch> found = name_by_counts();
    if (known != nullptr && (!found || !found->first.has_values)) found = *known;
    if (!found) return std::nullopt;
    found->identity = only_;
    found->earliest = only_ == 0 ? 0 : earliest_;
    found->latest = only_ == 0 ? 0 : latest_;
    return found;
  }

 private:
  // Returns the difference at the first checkpoint that has one.
  PositionSums narrow_by_checkpoints(const PositionSums& excess) {
    uint64_t agreed = 0;
    for (auto [id, hashes] : ranks_[0].history.checkpoints) {
      const auto theirs = ranks_[1].history.checkpoints.find(id);
      if (id.first != only_ || id.second > latest_ || theirs == ranks_[1].history.checkpoints.end())
        continue;
      hashes -= theirs->second;
      if (hashes == PositionSums{}) {
        agreed = id.second;
        continue;
      }
      earliest_ = agreed + 1;
      latest_ = id.second;
      return solve(excess) ? excess : hashes;
    }
    // The checkpoints leave the signatures out.
    PositionSums hashes;
    for (const auto& [calls, sums] : ranks_[0].sums) hashes += sums.hashes;
    for (const auto& [calls, sums] : ranks_[1].sums) hashes -= sums.hashes;
    if (hashes != PositionSums{}) earliest_ = std::min(agreed + 1, latest_);
    return excess;
  }

  // `theirs` is null if the other side made no call in the place of `own`.
  Mismatch between(int side, Side own, const Calls* theirs) const {
    const History& history = ranks_[1 - side].history;
    Mismatch found{Difference::kExtraCall, std::move(own), {}, 0, 0, 0, 0, false, {}};
    found.other.rank = history.rank;
    found.other.communicator = found.first.communicator;
    if (theirs == nullptr) return found;
    found.other = history.side(*theirs);
    found.other.has_values = !surplus_.varies(*theirs);
    found.difference = difference(found.first, found.other).value_or(Difference::kUnknown);
    return found;
  }

  Side side_of(int side, const Calls& calls) const {
    Side found = ranks_[side].history.side(calls);
    found.has_values = !surplus_.varies(calls);
    return found;
  }

  static Mismatch placed(Mismatch mismatch, CallId id) {
    mismatch.identity = id.first;
    mismatch.earliest = mismatch.latest = id.second;
    return mismatch;
  }

  // The identity is 0 for a communicator that was freed long ago.
  CallId call_at(const Solution& solution) const {
    if (only_ != 0) return {only_, solution.number_on(only_)};
    for (const auto& [identity, communicator] : ranks_[0].history.communicators) {
      const uint64_t number = solution.number_on(identity);
      if (number != 0 && number <= communicator.collectives) return {identity, number};
    }
    return {0, solution.position & UINT32_MAX};
  }

  std::optional<Mismatch> name_solved(const Solution& solution) const {
    const CallId id = call_at(solution);
    if (id.second == 0 || (only_ != 0 && id.second > latest_)) return std::nullopt;
    for (const Calls* one : surplus_.of(0)) {
      for (const Calls* two : surplus_.of(1)) {
        if (surplus_.kind_of(*one) - surplus_.kind_of(*two) != solution.weight) continue;
        Mismatch found = between(0, side_of(0, *one), two);
        if (solution.is_swap) found.difference = Difference::kOrder;
        found.first.stack_is_exact = first_of(*one) == id || found.first.times == 1;
        found.other.stack_is_exact = first_of(*two) == id || found.other.times == 1;
        return placed(std::move(found), id);
      }
    }
    std::optional<Mismatch> found = name_by_counts();
    if (!found || solution.is_swap || found->difference == Difference::kExtraCall)
      return std::nullopt;
    if (found->difference == Difference::kUnknown) add_values(*found, solution.weight, id);
    if (found->first.has_values && found->excess == 0) return std::nullopt;
    return placed(std::move(*found), id);
  }

  // On a line whose values vary, the sums give how much they differ.
  void add_values(Mismatch& found, uint64_t weight, CallId id) const {
    const auto bytes = small_factor(weight, CollectiveArguments::kByteWeight);
    const auto root = small_factor(weight, CollectiveArguments::kRootWeight);
    if (!bytes && !root) return;
    found.excess = bytes ? *bytes : *root;
    found.difference = bytes ? Difference::kAmount : Difference::kRoot;
    if ((found.first.arguments.flags & CollectiveArguments::kSetting) != 0)
      found.difference = Difference::kSetting;
    if (root && found.first.call.traits().root == format::kAbsent)
      found.difference = Difference::kCounts;
    for (const int side : {0, 1}) {
      const Entered* entered = ranks_[side].history.find(id);
      if (entered == nullptr) continue;
      Side& own = side == 0 ? found.first : found.other;
      Side& theirs = side == 0 ? found.other : found.first;
      own = ranks_[side].history.side(id, *entered);
      const int64_t more = side == 0 ? -found.excess : found.excess;
      theirs.arguments.bytes = own.arguments.bytes + (bytes ? more : 0);
      theirs.arguments.root = static_cast<int32_t>(own.arguments.root + (bytes ? 0 : more));
      theirs.has_values = true;
      return;
    }
  }

  // The earliest call of a kind that the other rank had not made by then.
  std::optional<Mismatch> first_of_its_kind() const {
    std::optional<Mismatch> found;
    for (const int side : {0, 1}) {
      for (const Calls* calls : surplus_.of(side)) {
        const CallId id = first_of(*calls);
        const bool made_by_other =
            std::ranges::any_of(ranks_[1 - side].sums, [&](const auto& each) {
              return surplus_.kind_of(*each.first) == surplus_.kind_of(*calls) &&
                     (only_ == 0 || each.first->record.first_number <= id.second);
            });
        if (made_by_other || (found && found->latest <= id.second)) continue;
        const History& history = ranks_[side].history;
        found = placed(
            between(side, history.side(id, *history.find(id)), surplus_.counterpart(side, *calls)),
            id);
      }
    }
    return found;
  }

  std::optional<Mismatch> name_by_counts() const {
    for (const int side : {0, 1}) {
      const std::vector<const Calls*> own = surplus_.of(side);
      if (own.empty()) continue;
      Mismatch found = between(side, side_of(side, *own[0]), surplus_.counterpart(side, *own[0]));
      if (surplus_.is_only_reordered(*own[0])) found.difference = Difference::kOrder;
      return found;
    }
    for (const auto& [one, unused] : ranks_[0].sums) {
      if (!surplus_.varies(*one) || !surplus_.line_differs(*one)) continue;
      const Calls* two = nullptr;  // on the same line, or else on another that differs
      for (const auto& [each, sums] : ranks_[1].sums) {
        if (each->record.arguments.function != one->record.arguments.function ||
            !surplus_.line_differs(*each)) {
          continue;
        }
        if (two == nullptr || line_of(*each) == line_of(*one)) two = each;
      }
      if (two != nullptr) return between(0, side_of(0, *one), two);
    }
    return std::nullopt;
  }

  RankPair ranks_;
  uint64_t only_;  // see AlignedSums
  // On that communicator, the numbers between which the first mismatch lies.
  uint64_t earliest_ = 1;
  uint64_t latest_;
  bool have_ended_apart_;
  Surplus surplus_;
};

}  // namespace

std::optional<Mismatch> earlier_mismatch(const History& one, const History& two, uint64_t set,
                                         const Mismatch* known) {
  std::optional<AlignedSums> aligned = align(one, two, set);
  return aligned ? SumComparison(std::move(*aligned)).run(known)
                 : perhaps_not_first(one, two, known);
}

}  // namespace hpcdiag::collectives
