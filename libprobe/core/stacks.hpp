// Call stacks, each stored once.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "libprobe/core/python.hpp"
#include "libprobe/core/unwind.hpp"

namespace hpcdiag::probe {

inline constexpr size_t kMaxFrames = 48;

// The index of the StackRecord for these addresses; kNoIndex past the limit on distinct stacks.
uint32_t store_stack(std::span<void* const> addresses);

// The calling thread's stack, with its Python frames. It takes no room in the capture until it is
// stored, which must be before the probe returns to the job.
class CallStack {
 public:
  CallStack();

  // Equal for equal stacks. Never 0.
  uint64_t key() const;
  uint32_t store() const;

 private:
  std::array<void*, kMaxFrames> addresses_;
  size_t size_;
  std::array<python::Frame, python::kMaxFrames> script_;
  size_t script_size_ = 0;
};

inline uint32_t current_stack() {
  return CallStack().store();
}

}  // namespace hpcdiag::probe
