// Where threads are now. The sampler keeps this up to date, so a kill leaves where they were.
#pragma once

#include "libprobe/format/profile.hpp"

namespace hpcdiag::format {

enum class ThreadState : uint8_t {
  kRunning,
  kAsleep,
  kOnLock,     // a mutex, or a file's lock
  kOnThread,   // a condition, a semaphore or a join
  kOnFile,     // or a pipe or a terminal
  kOnChild,    // a process
  kOnSocket,   // or in poll and its kin
  kOtherwise,  // blocked in another system call, or in a page fault
};

// The main thread, one that calls MPI or, while no MPI call finishes, another that is not idle.
struct CurrentStackRecord {
  static constexpr uint16_t kKind = 185;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint32_t kMostThreads = 8;
  static constexpr uint32_t kMostFrames = 64;
  uint32_t tid;  // 0 while the record is unused
  // The probe writes two StackRecords by turns, in place, so the one named here is always whole.
  uint32_t stack;
  uint32_t site;  // these four are as in SampleRecord
  Activity activity;
  uint8_t main_thread;
  OpenMpState openmp;
  ThreadState state;
  uint64_t progress;  // the thread's MpiThreadRecord::progress when the stack was taken
  // When a lasting call was last seen to end, of those that have not come back as a loop's do.
  uint64_t moved_on_ns;
  // For how long each frame, with all its callers, has been the same. Innermost first.
  std::array<uint32_t, kMostFrames> stood_ms;
  std::array<char, 128> file;  // the end of the path that it is blocked on; ended by a zero byte
};
static_assert(sizeof(CurrentStackRecord) == 416);

}  // namespace hpcdiag::format
