// Recognises a stack that it has seen before without unwinding it, for callers that need the stack
// of every call: it remembers where each return address lay, and reads those few words again.
#pragma once

#include "libprobe/core/hash_map.hpp"

namespace hpcdiag::probe {

// For one thread at a time.
class StackCache {
 public:
  // As current_stack(), but kNoIndex on a signal stack, which may be too small for the unwinder.
  uint32_t current();

 private:
  // The return addresses read so far, from the innermost on, lead to one of these.
  struct Step {
    const uint64_t* next;  // where the next one lies; null if the stack is whole
    uint32_t stack;
  };

  uint32_t learn(const void* frame);
  bool remember(uint64_t key, const Step& step);

  HashMap<Step> steps_;
};

bool on_signal_stack();

}  // namespace hpcdiag::probe
