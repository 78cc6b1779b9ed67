// Solves the sums of format/mpi_collectives.hpp for what they were made of.
#pragma once

#include <optional>

#include "libprobe/format/mpi_collectives.hpp"

namespace hpcdiag::collectives {

// The inverse of an odd number under multiplication that wraps, by Newton's method.
constexpr uint64_t inverse(uint64_t odd) {
  uint64_t found = odd;
  for (int step = 0; step < 5; ++step) found *= 2 - odd * found;
  return found;
}

// The small number that gives `product` when it is multiplied by the odd `weight`, if there is one.
inline std::optional<int64_t> small_factor(uint64_t product, uint64_t weight) {
  constexpr int64_t kLargest = int64_t{1} << 40;
  const auto factor = static_cast<int64_t>(product * inverse(weight));
  return factor > -kLargest && factor < kLargest ? std::optional(factor) : std::nullopt;
}

// A weight at one position. An even weight hides the top bits of that.
struct Solution {
  uint64_t weight = 0;
  uint64_t position = 0;
  uint64_t known_bits = 0;
  bool is_swap = false;  // the opposite weight is at the next position

  uint64_t number_on(uint64_t identity) const {
    return (position - format::position_of(identity, 0)) & known_bits;
  }
};

// Nothing unless `sums` is of one weight, or of two neighbours that were swapped.
inline std::optional<Solution> solve(const format::PositionSums& sums) {
  constexpr int kMostHiddenBits = 32;
  const bool is_swap = sums.plain == 0;
  const uint64_t weight = is_swap ? -sums.by_position : sums.plain;
  const int hidden = std::countr_zero(weight) + (is_swap ? 1 : 0);
  if (hidden > kMostHiddenBits) return std::nullopt;
  // For a swap, by_square is -weight * (2 * position + 1).
  const uint64_t product = is_swap ? -sums.by_square - weight : sums.by_position;
  const uint64_t known_bits = UINT64_MAX >> hidden;
  const uint64_t position =
      ((product >> hidden) * inverse(weight >> std::countr_zero(weight))) & known_bits;
  format::PositionSums made = format::PositionSums::at(position) * weight;
  if (is_swap) made -= format::PositionSums::at(position + 1) * weight;
  if (made != sums) return std::nullopt;
  return Solution{weight, position, known_bits, is_swap};
}

}  // namespace hpcdiag::collectives
