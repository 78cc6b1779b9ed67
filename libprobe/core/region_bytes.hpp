// What the heap collector tells the collector of regions.
#pragma once

#include <cstdint>

namespace hpcdiag::probe {

// If set, it is called as a block that was allocated under this `current_region` begins (positive)
// and ends (negative), on whichever thread that happens.
inline void (*count_region_bytes)(uint32_t region, int64_t bytes) = nullptr;

}  // namespace hpcdiag::probe
