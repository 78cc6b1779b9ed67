// The size of the process, and the limits that `ulimit` puts on it. All is async-signal-safe.
#pragma once

#include "libprobe/format/memory_limits.hpp"

namespace hpcdiag::probe {

inline constexpr const char* kSizesFile = "/proc/self/statm";

// In bytes.
struct Sizes {
  static Sizes parse(std::string_view text);  // of kSizesFile

  uint64_t address_space;
  uint64_t resident;
  uint64_t resident_shared;  // or file-backed
  uint64_t data;             // and stack
};

format::Ulimits read_ulimits(const Sizes& sizes);

}  // namespace hpcdiag::probe
