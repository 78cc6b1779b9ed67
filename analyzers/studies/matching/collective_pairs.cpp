#include "analyzers/studies/matching/collective_pairs.hpp"

#include <algorithm>

#include "analyzers/studies/matching/collective_sums.hpp"

namespace hpcdiag::collectives {
namespace {

using format::CollectiveArguments;
using format::MpiSignatureRecord;
using format::PairSums;
using format::PositionSums;

constexpr size_t kMostSides = 16;
constexpr size_t kExampleRanks = 4;

// The side of the lowest rank stands for all.
void merge_sides(Side& sum, const Side& more) {
  RankSet ranks = std::move(sum.ranks);
  if (ranks.empty() || (more.rank < sum.rank && !more.call.function.empty())) sum = more;
  ranks.merge(more.ranks);
  sum.ranks = std::move(ranks);
}

bool cancels(const PairSums& sums) {
  return sums.pairs == PositionSums{} && (sums.types == PositionSums{} || sums.with_bytes != 0);
}

// Whether every pair that disagrees has this member at one end.
bool is_in_every_pair(const PairSums& sums, uint32_t member) {
  const uint64_t sending = format::sender_weight(member);
  const uint64_t receiving = format::receiver_weight(member);
  return sums.pairs.plain ==
         sending * sums.by_receiver + receiving * sums.by_sender - sending * receiving * sums.bytes;
}

}  // namespace

void PairwiseCalls::add(Call& sum, const Call& more, uint32_t members) {
  sum.seen += more.seen;
  sum.sums.add(more.sums, 1);
  for (const auto& [key, side] : more.sides) merge_sides(sum.sides[key], side);
  sum.lowest_ranks.insert(more.lowest_ranks.begin(), more.lowest_ranks.end());
  while (sum.sides.size() > kMostSides) sum.sides.erase(--sum.sides.end());
  while (sum.lowest_ranks.size() > kExampleRanks) sum.lowest_ranks.erase(--sum.lowest_ranks.end());
  if (sum.seen == members && sum.sums.pairs == PositionSums{} && sum.sums.types == PositionSums{}) {
    sum.sides.clear();
    sum.lowest_ranks.clear();
  }
}

void PairwiseCalls::visit(const Process& process, Symbols& symbols, const History& history) {
  std::set<CallId> seen;
  std::set<uint64_t> joined;
  for (const auto& record : process.records<format::MpiPairwiseRecord>()) {
    if (record.number == 0 || record.check != format::check_word(record) ||
        record.calls >= history.all_calls.size() ||
        !seen.emplace(record.identity, record.number).second) {
      continue;
    }
    Communicator& on = communicators_[record.identity];
    on.members = std::max(on.members, record.members);
    on.has_stopped = on.has_stopped || !history.finalized;
    if (joined.insert(record.identity).second) on.ranks.emplace_back(record.member, history.rank);

    const auto& calls = history.all_calls[record.calls].record;
    const auto* sent = process.record<MpiSignatureRecord>(record.sent_signature);
    const auto* expected = process.record<MpiSignatureRecord>(record.expected_signature);
    Side side;
    side.rank = history.rank;
    side.ranks.add(side.rank);
    side.call = misuse::call_at(process, symbols, calls.site, calls.stack);
    side.communicator = communicator_name(process, symbols, calls);
    side.arguments = calls.arguments;
    if (sent != nullptr || expected != nullptr)
      side.signature = sent != nullptr ? *sent : *expected;
    const std::tuple key(side.call.blame.site, sent != nullptr ? sent->alike : 0,
                         expected != nullptr ? expected->alike : 0);
    add(on.calls[record.number],
        {1,
         record.sums,
         {{key, std::move(side)}},
         {{history.rank, {record.sent_bytes, record.expected_bytes}}}},
        on.members);
  }
}

void PairwiseCalls::merge(const PairwiseCalls& other) {
  for (const auto& [identity, theirs] : other.communicators_) {
    Communicator& on = communicators_[identity];
    on.members = std::max(on.members, theirs.members);
    on.has_stopped = on.has_stopped || theirs.has_stopped;
    on.ranks.insert(on.ranks.end(), theirs.ranks.begin(), theirs.ranks.end());
    for (const auto& [number, call] : theirs.calls) add(on.calls[number], call, on.members);
  }
}

Mismatch PairwiseCalls::of_amounts(const Communicator& on, const Call& call, const PairSums& sums) {
  const auto side_of = [&](int rank) {
    const auto own = std::ranges::find_if(
        call.sides, [rank](const auto& each) { return each.second.ranks.contains(rank); });
    Side side = own != call.sides.end() ? own->second : call.sides.begin()->second;
    side.rank = rank;
    side.ranks = {};
    side.ranks.add(rank);
    return side;
  };
  std::optional<int> sender;
  std::optional<int> receiver;
  std::vector<int> in_every_pair;
  RankSet all;
  for (const auto& [member, rank] : on.ranks) {
    all.add(rank);
    if (is_in_every_pair(sums, member)) in_every_pair.push_back(rank);
    if (sums.bytes == 0) continue;
    if (sums.by_sender == sums.bytes * format::sender_weight(member)) sender = rank;
    if (sums.by_receiver == sums.bytes * format::receiver_weight(member)) receiver = rank;
  }
  Mismatch found;
  found.excess = static_cast<int64_t>(sums.bytes);
  if (sender && receiver) {
    found.difference = Difference::kPairAmount;
    found.first = side_of(*sender);
    found.other = side_of(*receiver);
    // The difference of the squares, over that of the amounts, is their sum.
    const auto both = static_cast<uint64_t>(static_cast<int64_t>(sums.squares) / found.excess);
    found.first.sent_bytes = (both + sums.bytes) / 2;
    found.other.expected_bytes = (both - sums.bytes) / 2;
    constexpr uint64_t kLargestSquared = uint64_t{1} << 31;
    found.first.has_values = both < kLargestSquared && both * sums.bytes == sums.squares &&
                             found.first.sent_bytes <= both && found.other.expected_bytes <= both;
    return found;
  }
  found.difference = Difference::kPairAmounts;
  if (sender || receiver) in_every_pair = {sender ? *sender : *receiver};
  found.first = side_of(in_every_pair.size() == 1 ? in_every_pair[0] : all.ranges()[0].first);
  if (in_every_pair.size() != 1) found.first.ranks = all;
  for (const auto& [key, side] : call.sides) {
    if (side.call.blame.site != found.first.call.blame.site) found.other = side;
  }
  for (const auto& [rank, bytes] : call.lowest_ranks) {
    found.examples.push_back(side_of(rank));
    std::tie(found.examples.back().sent_bytes, found.examples.back().expected_bytes) = bytes;
  }
  return found;
}

Mismatch PairwiseCalls::of_signatures(const Call& call) {
  std::map<uint64_t, Side> by_signature;
  for (const auto& [key, side] : call.sides) {
    if (side.signature) merge_sides(by_signature[side.signature->alike], side);
  }
  std::vector<Side> sides;
  for (auto& [alike, side] : by_signature) sides.push_back(std::move(side));
  std::ranges::sort(sides, {},
                    [](const Side& side) { return std::pair(side.ranks.size(), -side.rank); });
  Mismatch found;
  found.difference = Difference::kPairSignatures;
  found.first = sides.empty() ? call.sides.begin()->second : sides.front();
  if (sides.size() > 1) found.other = sides.back();
  return found;
}

std::vector<Mismatch> PairwiseCalls::mismatches() const {
  std::vector<Mismatch> all;
  for (const auto& [identity, on] : communicators_) {
    PairSums before;
    uint64_t agreed = 0;
    for (const auto& [number, call] : on.calls) {
      if (call.seen != on.members || on.ranks.size() != on.members) continue;
      PairSums sums = call.sums;
      sums.add(before, UINT64_MAX);
      if (sums.unknown == 0 && !cancels(sums) && !call.sides.empty()) {
        const bool in_amounts = sums.pairs != PositionSums{};
        Mismatch found = in_amounts ? of_amounts(on, call, sums) : of_signatures(call);
        found.identity = identity;
        found.earliest = agreed + 1;
        found.latest = number;
        const std::optional<Solution> solution = solve(in_amounts ? sums.pairs : sums.types);
        const uint64_t solved = solution && !solution->is_swap ? solution->number_on(identity) : 0;
        if (solved > agreed && solved <= number) found.earliest = found.latest = solved;
        // The sums of several calls do not give one call's amounts, nor do a later call's totals.
        if (!found.is_exact()) found.first.has_values = false;
        found.first.stack_is_exact = solved == number;
        if (solved != number) found.examples.clear();
        found.is_last = on.has_stopped && (solved == number || solved == 0);
        all.push_back(std::move(found));
        break;
      }
      before = call.sums;
      agreed = number;
    }
  }
  return all;
}

void LineBalances::add(Line& sum, const Line& more) {
  merge_sides(sum.side, more.side);
  sum.first_number = std::min(sum.first_number, more.first_number);
  sum.amounts += more.amounts;
  sum.types += more.types;
}

void LineBalances::visit(const Process& process, Symbols& symbols, const History& history) {
  std::map<uint32_t, Line*> by_site;
  for (const Calls& calls : history.all_calls) {
    const auto& record = calls.record;
    const auto* set = process.record<format::MpiCollectiveSetRecord>(record.set);
    const auto* site = process.record<format::MpiSiteRecord>(record.site);
    if (set == nullptr || site == nullptr || !history.sets.contains(set->key)) continue;
    Function& function = functions_[record.arguments.function];
    function.flags |= record.arguments.flags;
    Line*& line = by_site[record.site];
    if (line == nullptr) {
      // The call's own line is the same whichever caller came first, and costs no stack.
      line = &function.lines[symbols.blame_caller(process, site->caller).site];
      if (line->side.ranks.empty() || history.rank < line->side.rank) {
        line->side.rank = history.rank;
        line->side.call = misuse::call_at(process, symbols, record.site);
        line->side.communicator = communicator_name(process, symbols, record);
      }
      line->side.ranks.add(history.rank);
    }
    line->first_number = std::min(line->first_number, record.first_number);
    line->types += record.type_imbalance;
    line->amounts += record.imbalance;
    if (set->key != set->kOverflow) {
      line->amounts +=
          record.all_hashes().folded() * format::cancelling_weight(set->member, set->members);
    }
  }
}

void LineBalances::merge(const LineBalances& other) {
  for (const auto& [hash, theirs] : other.functions_) {
    Function& function = functions_[hash];
    function.flags |= theirs.flags;
    for (const auto& [location, line] : theirs.lines) add(function.lines[location], line);
  }
}

std::optional<Mismatch> LineBalances::mismatch(uint8_t flags) const {
  std::optional<Mismatch> found;
  for (const auto& [hash, function] : functions_) {
    if ((function.flags & (CollectiveArguments::kUnknownAmount | flags)) != flags) continue;
    Line total;
    for (const auto& [location, line] : function.lines) {
      total.amounts += line.amounts;
      total.types += line.types;
    }
    const bool in_types = total.amounts == 0;
    if (in_types &&
        (total.types == 0 || (function.flags & CollectiveArguments::kPairsHaveBytes) != 0))
      continue;
    // The root's line and the other members' cancel only together.
    const auto excess = [in_types](const Line& line) {
      return in_types ? line.types : line.amounts;
    };
    const auto likelihood = [&](const auto& entry) {
      const Line& line = entry.second;
      return std::tuple(excess(line) != 0, excess(line) == excess(total), ~line.first_number);
    };
    const Side& side = std::ranges::max_element(function.lines, {}, likelihood)->second.side;
    if (found) {
      found->other = side;
      break;
    }
    found.emplace().first = side;
    if (in_types) found->difference = Difference::kPairSignatures;
  }
  return found;
}

}  // namespace hpcdiag::collectives
