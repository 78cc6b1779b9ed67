// Where threads are blocked. The sampler thread asks the kernel, so no thread is woken.
#pragma once

#include "libprobe/base/blocked_call.hpp"
#include "libprobe/collectors/profile/call_tree.hpp"
#include "libprobe/collectors/profile/sighting.hpp"
#include "libprobe/process/sampler.hpp"

namespace hpcdiag::probe::profile {

struct SampledThread;

// The sampler's notes on one thread.
struct Sleep {
  pid_t tid = 0;
  uint64_t seen_ns = 0;
  uint64_t cpu_ns = 0;      // when it was last seen
  uint64_t charged_ns = 0;  // of its sleep
  Totals* place = nullptr;  // where it was then, if it slept
  bool before_mpi = false;
  std::optional<BlockedCall> call;  // that it was blocked in then
  LatestSighting blocked;
  SampledFile system_call;
  SampledFile schedstat;
};

// For the `sample` hook, while libraries stay loaded.
void sample_sleeping_threads();

// The stack of a thread that stays in one MPI call, whose callers' frames cannot change. A thread
// that keeps yielding its core may go unsampled for minutes. False if it is in no such call.
bool sight_in_mpi(const SampledThread& thread, const format::MpiThreadRecord& mpi, Sighting& seen);

// For the one MemoryReader at a time that the `sample` hook has.
MemoryReader::Copies& samplers_copies();

}  // namespace hpcdiag::probe::profile
