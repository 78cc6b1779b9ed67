#pragma once

#include <cstdint>
#include <span>

namespace hpcdiag::probe {

// The calling thread's return addresses, innermost first and without the probe's own. It may take
// the loader's lock: call it inside the probe, with none of the probe's locks held.
std::span<void*> unwind(std::span<void*> buffer);

// The frame record of the function that this is inlined into.
[[gnu::always_inline]] inline const uintptr_t* own_frame() {
  return static_cast<const uintptr_t*>(__builtin_frame_address(0));
}

struct StackWord {
  uint64_t index : 16;  // from the frame record
  uint64_t value : 48;
};

// The words that unwinding reads above `frame`, in order. While they stay the same, so does the
// stack. Empty if they do not fit, or if a frame is unusual.
std::span<StackWord> words_of_stack(const uintptr_t* frame, size_t depth,
                                    std::span<StackWord> buffer);

}  // namespace hpcdiag::probe
