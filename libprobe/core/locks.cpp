#include "libprobe/core/locks.hpp"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>

namespace hpcdiag::probe {
namespace {

uint32_t fork_generation = 1;

void fence_all_threads() {
  if (syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0 &&
      syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) == 0) {
    return;
  }
  // Before Linux 4.14: outwait the other cores' store buffers.
  timespec pause{0, 1'000'000};
  while (syscall(SYS_nanosleep, &pause, &pause) != 0 && errno == EINTR) {
  }
}

}  // namespace

void SpinLock::lock() {
  constexpr int kSpinsBeforeYielding = 64;
  int spins = 0;
  while (holder_.exchange(fork_generation, std::memory_order_acquire) == fork_generation) {
    while (holder_.load(std::memory_order_relaxed) == fork_generation) {
      if (spins < kSpinsBeforeYielding) {
        ++spins;
      } else {
        sched_yield();
      }
    }
  }
}

void SpinLock::forget_holders() {
  ++fork_generation;
}

void BiasedLock::lock_shared() {
  spin_.lock();
  if (shared_.load(std::memory_order_relaxed)) return;
  const InsideProbe inside;
  shared_.store(true, std::memory_order_seq_cst);
  fence_all_threads();
  while (owner_inside_.load(std::memory_order_acquire)) sched_yield();
}

}  // namespace hpcdiag::probe
