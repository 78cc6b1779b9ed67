#include "analyzers/model/rank_set.hpp"

#include <algorithm>

namespace hpcdiag {

void RankSet::add(Range range) {
  const auto touches_from = [](const Range& held, int first) {
    return int64_t{held.last} + 1 < first;
  };
  const auto begin = std::lower_bound(ranges_.begin(), ranges_.end(), range.first, touches_from);
  auto end = begin;
  for (; end != ranges_.end() && end->first <= int64_t{range.last} + 1; ++end) {
    range = {std::min(range.first, end->first), std::max(range.last, end->last)};
  }
  if (begin == end) {
    ranges_.insert(begin, range);
  } else {
    *begin = range;
    ranges_.erase(begin + 1, end);
  }
}

void RankSet::merge(const RankSet& other) {
  for (const Range& range : other.ranges_) add(range);
}

bool RankSet::overlaps(Range range) const {
  const auto held = std::lower_bound(ranges_.begin(), ranges_.end(), range.first,
                                     [](const Range& each, int rank) { return each.last < rank; });
  return held != ranges_.end() && held->first <= range.last;
}

bool RankSet::overlaps(const RankSet& other) const {
  return std::any_of(other.ranges_.begin(), other.ranges_.end(),
                     [this](const Range& range) { return overlaps(range); });
}

RankSet RankSet::missing_below(int size) const {
  RankSet missing;
  int64_t next = 0;
  for (const Range& range : ranges_) {
    const int gap_end = std::min(range.first, size);
    if (next < gap_end) missing.ranges_.push_back({static_cast<int>(next), gap_end - 1});
    next = std::max(next, int64_t{range.last} + 1);
  }
  if (next < size) missing.ranges_.push_back({static_cast<int>(next), size - 1});
  return missing;
}

uint64_t RankSet::size() const {
  uint64_t total = 0;
  for (const Range& range : ranges_) total += int64_t{range.last} - range.first + 1;
  return total;
}

std::string RankSet::text() const {
  std::string text;
  for (const Range& range : ranges_) {
    if (!text.empty()) text += ',';
    text += std::to_string(range.first);
    if (range.last != range.first) text += '-' + std::to_string(range.last);
  }
  return text;
}

}  // namespace hpcdiag
