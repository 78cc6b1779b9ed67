// How collectors learn of each other's calls.
#pragma once

#include <atomic>

#include "libprobe/core/system.hpp"
#include "libprobe/format/container.hpp"

namespace hpcdiag::probe {

// A finished MPI call or file operation of the calling thread.
struct HostCall {
  enum class Kind { kMpi, kIo };
  Kind kind;
  const char* function;  // a constant
  uint64_t start_ticks;
  uint64_t ticks;
  format::Span file = {};
  bool follows_formatting = false;  // see IoSiteRecord::formatting_ticks
};

// Null until a collector keeps a timeline.
inline std::atomic<void (*)(const HostCall&)> host_call_observer{nullptr};

inline void announce(const HostCall& call) {
  if (auto* observer = host_call_observer.load(std::memory_order_acquire)) [[unlikely]] {
    observer(call);
  }
}

// The calling thread's file I/O so far.
struct ThreadIo {
  uint64_t ticks = 0;
  uint64_t formatting_ticks = 0;
};
HPCDIAG_THREAD_LOCAL inline ThreadIo thread_io;

}  // namespace hpcdiag::probe
