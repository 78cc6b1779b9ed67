// Records the allocations that fail, on the host or on devices. Any thread may call this from
// inside an allocator's wrapper, with no lock held.
#pragma once

#include <atomic>

#include "libprobe/base/locks.hpp"
#include "libprobe/format/memory_limits.hpp"

namespace hpcdiag::probe {

// Keeps the largest of what it is offered.
struct LargestHolders {
  void offer(format::HeldBytes next);

  decltype(format::FailedAllocationRecord::held) held{};
};

class FailedAllocations {
 public:
  // `find_holders` offers each stack's live bytes.
  constexpr FailedAllocations(format::MemoryPlace place, void (*find_holders)(LargestHolders&))
      : place_(place), find_holders_(find_holders) {}

  // Makes the record while there is still memory for it.
  void prepare();

  // These two are about the calling thread's stack.
  void failed(const char* function, uint64_t bytes);
  void succeeded(uint64_t bytes) {
    if (awaits_retry_.load(std::memory_order_relaxed)) [[unlikely]]
      check_retry(bytes);
  }

 private:
  bool follows_from_last(std::string_view function, uint64_t bytes) const;
  void record(const char* function, uint64_t bytes);
  void check_retry(uint64_t bytes);

  format::MemoryPlace place_;
  void (*find_holders_)(LargestHolders&);
  SpinLock lock_;
  format::FailedAllocationRecord* record_ = nullptr;
  uint64_t stack_key_ = 0;
  std::atomic<bool> awaits_retry_{false};
};

}  // namespace hpcdiag::probe
