#include "analyzers/studies/matching/collective_surplus.hpp"

#include <algorithm>

namespace hpcdiag::collectives {
namespace {

using format::PositionSums;

constexpr std::array<uint64_t, 2> kSignOfSide = {1, UINT64_MAX};

}  // namespace

Surplus::Surplus(const RankPair& ranks) : ranks_(ranks) {
  for (const int side : {0, 1}) {
    for (const auto& [calls, sums] : ranks_[side].sums) {
      const uint32_t function = calls->record.arguments.function;
      if (calls->record.varies != 0) varying_.insert(function);
      if (!calls->is_typed()) untyped_[function] += sums.positions * kSignOfSide[side];
    }
  }
}

// A function's signatures are compared if both ranks passed MPI_BYTE in the same calls.
uint64_t Surplus::type_weight(const Calls& calls) const {
  const auto untyped = untyped_.find(calls.record.arguments.function);
  const bool is_compared = untyped == untyped_.end() || untyped->second == PositionSums{};
  return calls.is_typed() && is_compared ? format::scramble(calls.signature->alike) : 0;
}

bool Surplus::varies(const Calls& calls) const {
  return varying_.contains(calls.record.arguments.function);
}

uint64_t Surplus::kind_of(const Calls& calls) const {
  const format::CollectiveArguments& arguments = calls.record.arguments;
  return (varies(calls) ? arguments.hash_of_kind() : arguments.hash()) + type_weight(calls);
}

PositionSums Surplus::excess() const {
  PositionSums all;
  for (const int side : {0, 1}) {
    for (const auto& [calls, sums] : ranks_[side].sums) {
      all += sums.hashes * kSignOfSide[side];
      all += sums.positions * (type_weight(*calls) * kSignOfSide[side]);
    }
  }
  return all;
}

void Surplus::tally() {
  for (const int side : {0, 1}) {
    const uint64_t sign = kSignOfSide[side];
    for (const auto& [calls, sums] : ranks_[side].sums) {
      by_kind_[kind_of(*calls)] += sums.positions * sign;
      hashes_by_line_[line_of(*calls)] += sums.hashes * sign;
      by_kind_and_line_[{kind_of(*calls), line_of(*calls)}] += sums.positions * sign;
    }
  }
}

// Whether this side made such calls more often; or earlier, if both made all kinds equally often.
bool Surplus::has_surplus(int side, const PositionSums& excess) const {
  const bool counts_differ =
      std::ranges::any_of(by_kind_, [](const auto& each) { return each.second.plain != 0; });
  const auto more = static_cast<int64_t>(counts_differ ? excess.plain : -excess.by_position);
  return side == 0 ? more > 0 : more < 0;
}

std::vector<const Calls*> Surplus::of(int side) const {
  std::vector<const Calls*> found;
  for (const auto& [calls, sums] : ranks_[side].sums) {
    if (sums.positions.plain != 0 && has_surplus(side, by_kind_.at(kind_of(*calls))))
      found.push_back(calls);
  }
  std::stable_partition(found.begin(), found.end(), [&](const Calls* calls) {
    return has_surplus(side, by_kind_and_line_.at({kind_of(*calls), line_of(*calls)}));
  });
  return found;
}

const Calls* Surplus::counterpart(int side, const Calls& calls) const {
  const std::vector<const Calls*> theirs = of(1 - side);
  const auto same_line =
      std::ranges::find(theirs, line_of(calls), [](const Calls* each) { return line_of(*each); });
  if (same_line != theirs.end()) return *same_line;
  return theirs.empty() ? nullptr : theirs.front();
}

bool Surplus::is_only_reordered(const Calls& calls) const {
  return by_kind_.at(kind_of(calls)).plain == 0;
}

bool Surplus::line_differs(const Calls& calls) const {
  return hashes_by_line_.at(line_of(calls)) != PositionSums{};
}

}  // namespace hpcdiag::collectives
