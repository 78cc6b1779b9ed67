// Call stacks, each stored once.
#pragma once

#include <cstdint>
#include <span>

namespace hpcdiag::probe {

inline constexpr size_t kMaxFrames = 48;

// The calling thread's return addresses, innermost first and without the probe's own.
std::span<void*> unwind(std::span<void*> buffer);

// The index of the StackRecord for these addresses; kNoIndex past the limit on distinct stacks.
uint32_t store_stack(std::span<void* const> addresses);

uint32_t current_stack();

}  // namespace hpcdiag::probe
