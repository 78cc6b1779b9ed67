// The system call that another thread is blocked in, from /proc/self/task/TID/syscall.
#pragma once

#include <optional>
#include <string_view>

#include "libprobe/format/current_stacks.hpp"

namespace hpcdiag::probe {

struct BlockedCall {
  static constexpr long kNone = -1;  // the thread is in a page fault, or stopped

  long number = kNone;
  std::array<uint64_t, 6> arguments{};
  uintptr_t stack_pointer = 0;
  uintptr_t instruction = 0;

  // Nothing if the thread is running.
  static std::optional<BlockedCall> parse(std::string_view text);

  // A read or write counts as kOnFile, whatever its descriptor is.
  format::ThreadState state() const;
  std::optional<int> descriptor() const;
  uintptr_t path() const;  // its address, or 0
};

}  // namespace hpcdiag::probe
