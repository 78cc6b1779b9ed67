// The stack of code that a signal interrupted. All of this is safe in the handler.
#pragma once

#include <ucontext.h>

#include <cstdint>
#include <span>

namespace hpcdiag::probe::profile {

#if HPCDIAG_LOCK_FREE_UNWINDING && defined(__x86_64__)
inline constexpr bool kCanUnwind = true;
#else
inline constexpr bool kCanUnwind = false;
#endif

struct Registers {
  uintptr_t instruction = 0;
  uintptr_t stack = 0;
  uintptr_t base = 0;
};

Registers registers_of(const ucontext_t& context);

// Fills `buffer`, innermost first, leaving out the probe's frames and those whose stack pointer is
// below `floor`. Returns how many there are.
size_t walk_stack(Registers at, uintptr_t floor, std::span<uintptr_t> buffer);

}  // namespace hpcdiag::probe::profile
