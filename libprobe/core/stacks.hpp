// Call stacks, each stored once.
#pragma once

#include <cstdint>
#include <span>

#include "libprobe/core/unwind.hpp"

namespace hpcdiag::probe {

inline constexpr size_t kMaxFrames = 48;

// The index of the StackRecord for these addresses; kNoIndex past the limit on distinct stacks.
uint32_t store_stack(std::span<void* const> addresses);

uint32_t current_stack();

}  // namespace hpcdiag::probe
