#pragma once

#include <cstdint>
#include <ctime>

namespace hpcdiag::probe {

inline uint64_t clock_ns(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

// The cheapest counter of constant rate. The process record relates it to nanoseconds.
inline uint64_t ticks() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return clock_ns();
#endif
}

// A thread that moves between cores can see the counter step back a little.
inline uint64_t ticks_since(uint64_t start) {
  const auto elapsed = static_cast<int64_t>(ticks() - start);
  return elapsed < 0 ? 0 : elapsed;
}

}  // namespace hpcdiag::probe
