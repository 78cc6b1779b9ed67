// Finds and names a mismatch that is older than two ranks' latest calls. Those calls are first
// taken back out of the sums, which also brings ranks that stopped at different numbers to the same
// one.
#include "analyzers/studies/matching/collective_sums.hpp"

#include <algorithm>

#include "analyzers/studies/matching/collective_comparison.hpp"

namespace hpcdiag::collectives {
namespace {

using format::CollectiveArguments;
using format::PositionSums;

// What a Calls record held at some earlier time.
struct Sums {
  PositionSums positions;
  PositionSums hashes;
};

struct Rank {
  Rank(const History& whole, uint64_t key) : history(whole), set(whole.sets.at(key)) {
    for (const Calls* calls : set.calls)
      sums[calls] = {calls->record.positions, calls->record.all_hashes()};
  }

  // The lowest number that take_back can reach.
  uint64_t earliest(uint64_t identity) const {
    uint64_t number = history.communicators.at(identity).collectives;
    while (number != 0 && history.find({identity, number}) != nullptr) --number;
    return number;
  }

  void take_back(uint64_t identity, uint64_t until) {
    for (uint64_t number = history.communicators.at(identity).collectives; number > until;
         --number) {
      const Entered& call = *history.find({identity, number});
      const PositionSums here = PositionSums::at(format::position_of(identity, number));
      sums[call.calls].positions -= here;
      sums[call.calls].hashes -= here * call.arguments.hash();
    }
  }

  const History& history;
  const CommunicatorSet& set;
  std::map<const Calls*, Sums> sums;  // in the order of their first calls
};

using Line = std::pair<std::string, Location>;

Line line_of(const Calls& calls) {
  return {calls.call.function, calls.call.blame.site};
}

CallId first_of(const Calls& calls) {
  return {calls.record.first_identity, calls.record.first_number};
}

class SumComparison {
 public:
  SumComparison(const History& one, const History& two, uint64_t key)
      : key_(key), ranks_{Rank(one, key), Rank(two, key)} {}

  std::optional<Mismatch> run(const Mismatch* known) {
    if (!align()) return perhaps_not_first(known);
    classify();
    PositionSums excess = total(ranks_[0]);
    excess -= total(ranks_[1]);
    if (excess == PositionSums{}) return std::nullopt;
    if (only_ != 0) excess = narrow_by_checkpoints(excess);
    // After a call that one rank left out, the same numbers are not the same calls.
    if (have_ended_apart_) {
      for (Rank& rank : ranks_) rank.sums = Rank(rank.history, key_).sums;
    }
    tally();

    if (const std::optional<Solution> solution = solve(excess)) {
      if (std::optional<Mismatch> found = name_solved(*solution)) return found;
    }
    std::optional<Mismatch> first = first_of_its_kind();
    if (known != nullptr && (only_ == 0 || known->latest <= latest_) &&
        (!first || first->identity != known->identity || known->latest <= first->latest)) {
      return only_ == 0 && !first ? perhaps_not_first(known) : std::nullopt;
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
  // `known` with a range of numbers, if some call before it could not be compared.
  std::optional<Mismatch> perhaps_not_first(const Mismatch* known) const {
    if (known == nullptr || known->difference == Difference::kCommunicator) return std::nullopt;
    for (CallId id(known->identity, 1); id.second < known->earliest; ++id.second) {
      if (ranks_[0].history.find(id) != nullptr && ranks_[1].history.find(id) != nullptr) continue;
      Mismatch widened = *known;
      widened.earliest = id.second;
      return widened;
    }
    return std::nullopt;
  }

  // Whether the sums are now of the same calls in both ranks, if those were correct.
  bool align() {
    const auto& [one, two] = ranks_;
    if (!one.set.is_whole || !two.set.is_whole || one.set.has_unknown_amounts ||
        two.set.has_unknown_amounts) {
      return false;
    }
    uint64_t surplus = one.set.identities - two.set.identities;
    const bool have_the_same = surplus == 0;
    for (const int side : {0, 1}) {
      Rank& own = ranks_[side];
      for (const auto& [identity, communicator] : own.history.communicators) {
        if (communicator.set != key_) continue;
        const auto theirs = ranks_[1 - side].history.communicators.find(identity);
        if (theirs != ranks_[1 - side].history.communicators.end()) {
          if (theirs->second.set != key_ || (side == 0 && !align(identity))) return false;
        } else if (have_the_same) {  // the other rank freed it long ago
          if (!communicator.freed && !own.history.finalized) return false;
        } else if (!communicator.freed) {  // the other rank has not made it yet
          if (own.earliest(identity) != 0) return false;
          own.take_back(identity, 0);
          surplus += side == 0 ? -identity : identity;
        }
      }
    }
    if (one.set.communicators == 1 && have_the_same) only_ = one.set.identities;
    if (only_ != 0 &&
        !(one.history.communicators.contains(only_) && two.history.communicators.contains(only_))) {
      latest_ = std::min(count(one), count(two)) + 1;
      have_ended_apart_ = count(one) != count(two);
    }
    return surplus == 0;
  }

  bool align(uint64_t identity) {
    auto& [one, two] = ranks_;
    const Communicator& first = one.history.communicators.at(identity);
    const Communicator& second = two.history.communicators.at(identity);
    const uint64_t fewest = std::min(first.collectives, second.collectives);
    const uint64_t until = std::max(one.earliest(identity), two.earliest(identity));
    const bool ended_apart = first.collectives != second.collectives &&
                             (first.collectives == fewest ? first.freed || one.history.finalized
                                                          : second.freed || two.history.finalized);
    have_ended_apart_ = have_ended_apart_ || ended_apart;
    latest_ = until > fewest ? fewest + 1 : until;
    if (until > fewest) return ended_apart;
    one.take_back(identity, until);
    two.take_back(identity, until);
    return true;
  }

  static uint64_t count(const Rank& rank) {
    uint64_t calls = 0;
    for (const auto& [each, sums] : rank.sums) calls += sums.positions.plain;
    return calls;
  }

  // A function's signatures are compared if both ranks passed MPI_BYTE in the same calls.
  void classify() {
    for (const int side : {0, 1}) {
      for (const auto& [calls, sums] : ranks_[side].sums) {
        const uint32_t function = calls->record.arguments.function;
        if (calls->record.varies != 0) varying_.insert(function);
        if (!calls->is_typed()) untyped_[function] += sums.positions * (side == 0 ? 1 : UINT64_MAX);
      }
    }
  }

  uint64_t type_weight(const Calls& calls) const {
    const auto untyped = untyped_.find(calls.record.arguments.function);
    const bool is_compared = untyped == untyped_.end() || untyped->second == PositionSums{};
    return calls.is_typed() && is_compared ? format::scramble(calls.signature->alike) : 0;
  }

  bool varies(const Calls& calls) const {
    return varying_.contains(calls.record.arguments.function);
  }

  // Equal for the calls that are known to match.
  uint64_t kind_of(const Calls& calls) const {
    const CollectiveArguments& arguments = calls.record.arguments;
    return (varies(calls) ? arguments.hash_of_kind() : arguments.hash()) + type_weight(calls);
  }

  PositionSums total(const Rank& rank) const {
    PositionSums all;
    for (const auto& [calls, sums] : rank.sums) {
      all += sums.hashes;
      all += sums.positions * type_weight(*calls);
    }
    return all;
  }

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

  void tally() {
    for (const int side : {0, 1}) {
      const uint64_t sign = side == 0 ? 1 : UINT64_MAX;
      for (const auto& [calls, sums] : ranks_[side].sums) {
        by_kind_[kind_of(*calls)] += sums.positions * sign;
        by_line_[line_of(*calls)].positions += sums.positions * sign;
        by_line_[line_of(*calls)].hashes += sums.hashes * sign;
        by_kind_and_line_[{kind_of(*calls), line_of(*calls)}] += sums.positions * sign;
      }
    }
  }

  // Whether this side made such calls more often; or earlier, if both made all kinds equally often.
  bool has_surplus(int side, const PositionSums& excess) const {
    const bool counts_differ =
        std::ranges::any_of(by_kind_, [](const auto& each) { return each.second.plain != 0; });
    const auto more = static_cast<int64_t>(counts_differ ? excess.plain : -excess.by_position);
    return side == 0 ? more > 0 : more < 0;
  }

  // The side's calls that the other lacks. Those whose line has the surplus come first.
  std::vector<const Calls*> surplus(int side) const {
    std::vector<const Calls*> found;
    for (const auto& [calls, sums] : ranks_[side].sums) {
      if (sums.positions.plain != 0 && has_surplus(side, by_kind_.at(kind_of(*calls))))
        found.push_back(calls);
    }
    std::ranges::stable_partition(found, [&](const Calls* calls) {
      return has_surplus(side, by_kind_and_line_.at({kind_of(*calls), line_of(*calls)}));
    });
    return found;
  }

  // What the other side is likeliest to have made in the place of `calls`.
  const Calls* counterpart(int side, const Calls& calls) const {
    const std::vector<const Calls*> theirs = surplus(1 - side);
    const auto same_line =
        std::ranges::find(theirs, line_of(calls), [](const Calls* each) { return line_of(*each); });
    if (same_line != theirs.end()) return *same_line;
    return theirs.empty() ? nullptr : theirs.front();
  }

  // `theirs` is null if the other side made no call in the place of `own`.
  Mismatch between(int side, Side own, const Calls* theirs) const {
    const History& history = ranks_[1 - side].history;
    Mismatch found{Difference::kExtraCall, std::move(own), {}, 0, 0, 0, 0, false, {}};
    found.other.rank = history.rank;
    found.other.communicator = found.first.communicator;
    if (theirs == nullptr) return found;
    found.other = history.side(*theirs);
    found.other.has_values = !varies(*theirs);
    found.difference = difference(found.first, found.other).value_or(Difference::kUnknown);
    return found;
  }

  Side side_of(int side, const Calls& calls) const {
    Side found = ranks_[side].history.side(calls);
    found.has_values = !varies(calls);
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
    for (const Calls* one : surplus(0)) {
      for (const Calls* two : surplus(1)) {
        if (kind_of(*one) - kind_of(*two) != solution.weight) continue;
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
      for (const Calls* calls : surplus(side)) {
        const CallId id = first_of(*calls);
        const bool made_by_other =
            std::ranges::any_of(ranks_[1 - side].sums, [&](const auto& each) {
              return kind_of(*each.first) == kind_of(*calls) &&
                     (only_ == 0 || each.first->record.first_number <= id.second);
            });
        if (made_by_other || (found && found->latest <= id.second)) continue;
        const History& history = ranks_[side].history;
        found = placed(
            between(side, history.side(id, *history.find(id)), counterpart(side, *calls)), id);
      }
    }
    return found;
  }

  std::optional<Mismatch> name_by_counts() const {
    for (const int side : {0, 1}) {
      const std::vector<const Calls*> own = surplus(side);
      if (own.empty()) continue;
      Mismatch found = between(side, side_of(side, *own[0]), counterpart(side, *own[0]));
      if (by_kind_.at(kind_of(*own[0])).plain == 0) found.difference = Difference::kOrder;
      return found;
    }
    for (const auto& [one, unused] : ranks_[0].sums) {
      const Sums& excess = by_line_.at(line_of(*one));
      if (!varies(*one) || excess.hashes == PositionSums{}) continue;
      const Calls* two = nullptr;  // on the same line, or else on another that differs
      for (const auto& [each, sums] : ranks_[1].sums) {
        if (each->record.arguments.function != one->record.arguments.function ||
            by_line_.at(line_of(*each)).hashes == PositionSums{}) {
          continue;
        }
        if (two == nullptr || line_of(*each) == line_of(*one)) two = each;
      }
      if (two != nullptr) return between(0, side_of(0, *one), two);
    }
    return std::nullopt;
  }

  uint64_t key_;
  std::array<Rank, 2> ranks_;
  uint64_t only_ = 0;  // the identity of the set's communicator, if it has just one
  // For that one, the numbers between which the first mismatch lies.
  uint64_t earliest_ = 1;
  uint64_t latest_ = 0;
  bool have_ended_apart_ = false;
  std::set<uint32_t> varying_;  // the functions that have a record whose values vary
  // The rest are the first rank's sums less the second's.
  std::map<uint32_t, PositionSums> untyped_;
  std::map<uint64_t, PositionSums> by_kind_;
  std::map<Line, Sums> by_line_;
  std::map<std::pair<uint64_t, Line>, PositionSums> by_kind_and_line_;
};

}  // namespace

std::optional<Mismatch> earlier_mismatch(const History& one, const History& two, uint64_t set,
                                         const Mismatch* known) {
  return SumComparison(one, two, set).run(known);
}

}  // namespace hpcdiag::collectives
