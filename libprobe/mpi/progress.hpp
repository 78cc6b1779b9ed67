// A thread's way from one call to the next: the time in between, and whether it gets anywhere.
#pragma once

#include "libprobe/core/host_calls.hpp"
#include "libprobe/mpi/thread.hpp"

namespace hpcdiag::probe::mpi {

struct FinishedCall {
  uint64_t start;
  uint64_t ticks;
  bool fruitless;                  // a test or probe that found nothing
  const Communicator* collective;  // of a blocking collective
};

// For the job's own calls, outside any other.
inline void count_progress(Thread& thread, Site& site, const FinishedCall& call) {
  constexpr uint64_t kPollingGapTicks = 4096;  // 1 to 4 microseconds: no time for useful work
  format::MpiThreadRecord& record = *thread.record;
  uint64_t idle = 0;
  if (record.last_site != format::kNoIndex) [[likely]] {
    format::MpiStretchRecord& stretch = site.stretch_from(record.last_site);
    const int64_t gap = std::max<int64_t>(static_cast<int64_t>(call.start - record.left_ticks), 0);
    add(stretch.count, 1);
    add(stretch.ticks, gap);
    stretch.squared_ticks += static_cast<double>(gap) * static_cast<double>(gap);
    const uint64_t io_ticks = thread_io.ticks + thread_io.formatting_ticks;
    if (io_ticks != thread.io_ticks) [[unlikely]] {
      add(stretch.io_ticks, std::min<uint64_t>(io_ticks - thread.io_ticks, gap));
      thread.io_ticks = io_ticks;
    } else if (call.collective != nullptr && call.collective == thread.last_collective &&
               thread.live_requests == 0) {
      add(stretch.bare_count, 1);
    }
    if (call.fruitless && record.polls != 0 && static_cast<uint64_t>(gap) < kPollingGapTicks) {
      idle = gap;
      add(stretch.idle_ticks, idle);
    }
  }
  thread_mpi_ticks += call.ticks + idle;
  thread.last_collective = call.collective;
  record.last_site = site.index();
  record.left_ticks = call.start + call.ticks;
  if (call.fruitless) {
    if (record.polls == 0) record.polling_since_ticks = call.start;
    add(record.polls, 1);
    thread.polled_ticks += call.ticks + idle;
  } else {
    record.polls = 0;
    thread.polled_ticks = 0;
    add(record.progress, 1);
  }
}

}  // namespace hpcdiag::probe::mpi
