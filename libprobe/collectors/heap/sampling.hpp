// Chooses the blocks to track. Each thread's allocations of one size class form a stream of bytes,
// cut into intervals, and one byte of each interval is sampled at random. A block stands for the
// intervals whose sampled bytes it holds. So every estimate is unbiased, no pattern of allocations
// can fall in step with the samples, and a run of like blocks is counted to within one interval.
#pragma once

#include <array>
#include <bit>

#include "libprobe/base/system.hpp"

namespace hpcdiag::probe::heap {

inline constexpr size_t kSizeClasses = 64;

// Class k is from 2^k bytes to below twice that.
inline size_t size_class_of(size_t size) {
  return kSizeClasses - 1 - std::countl_zero(size | 1);
}

// Stays 0 for classes whose blocks are all tracked.
HPCDIAG_THREAD_LOCAL inline std::array<uint64_t, kSizeClasses> bytes_to_next_sample{};

// The fast path of an allocation. If this returns false, the caller must call weigh().
[[gnu::always_inline]] inline bool is_unsampled(size_t size) {
  uint64_t& left = bytes_to_next_sample[size_class_of(size)];
  if (size >= left) [[unlikely]]
    return false;
  left -= size;
  return true;
}

// The bytes that the block stands for: `size`, a larger power of two, or 0.
// `sparsely` keeps to the longest interval.
uint64_t weigh(size_t size, bool sparsely);

// Updates the live bytes of the block's size class. A class whose blocks only come and go is
// sampled less often.
void count_begun(size_t size, uint64_t weight);
void count_ended(size_t size, uint64_t weight);

}  // namespace hpcdiag::probe::heap
