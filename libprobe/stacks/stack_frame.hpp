// Which frame of the calling thread holds an address.
#pragma once

#include <cstdint>

namespace hpcdiag::probe {

struct StackFrame {
  uintptr_t instruction = 0;        // the return address into its function
  uintptr_t end = 0;                // its canonical frame address
  bool is_on_thread_stack = false;  // and not on a coroutine's

  explicit operator bool() const { return end != 0; }
};

// None if the address is on no frame that can be unwound to.
StackFrame frame_holding(uintptr_t address);

}  // namespace hpcdiag::probe
