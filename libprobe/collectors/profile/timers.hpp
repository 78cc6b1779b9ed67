// A timer on each thread's CPU time, whose signal takes a sample.
#pragma once

#include "libprobe/collectors/profile/signal_stack.hpp"
#include "libprobe/collectors/profile/sleep.hpp"

namespace hpcdiag::probe::profile {

// The kernel's totals for a thread.
struct ThreadUsage {
  uint64_t cpu_ns = 0;
  uint64_t kernel_ns = 0;
  uint64_t page_faults = 0;
  uint64_t major_faults = 0;
};

// One thread's timer. It is never freed, and a later thread reuses it.
struct SampledThread {
  static constexpr int kNoTimer = -1;

  // For the sampler thread.
  std::atomic<pid_t> tid{0};            // 0 while no thread has it
  std::atomic<uint64_t> started_ns{0};  // when it would have begun, had it run until it got this
  std::atomic<const ThreadContext*> context{nullptr};
  std::atomic<uintptr_t> python_state{0};  // as of its latest sample
  // Page faults wait here for a sample that finds the thread in one.
  std::atomic<uint64_t> unplaced_faults{0};
  std::atomic<uint64_t> unplaced_major_faults{0};
  LatestSighting running;
  Sleep sleep;
  SampledThread* next = nullptr;

  std::atomic<bool> taken{true};
  std::atomic<int> timer{kNoTimer};
  std::atomic<bool> paused{false};
  bool main = false;
  uint64_t samples = 0;
  uint64_t carried_ns = 0;  // since earlier owners' last sample, so that short threads count
  uint64_t sampled_ns = 0;
  uint64_t usual_cost_ns = 0;
  ThreadUsage usage;  // at its latest sample
  SignalStack stack;
};

void start_timers(bool dense);
// In its place: threads get only their alternate stacks, which take the signal of a stack overflow.
void start_signal_stacks();

// Starts this thread's sampling timer, unless it has one or sampling is off. If no timer can be
// made, the thread's CPU time is reported as unsampled.
void sample_this_thread();

// Around a change of the thread's alternate signal stack.
void pause_this_thread();
void resume_this_thread();

// The newest first.
SampledThread* all_sampled_threads();

// The CPU time of all handlers so far.
uint64_t handler_ns();

// At the end: adds the page faults that no sample has placed, without a path.
void add_unplaced_faults();

}  // namespace hpcdiag::probe::profile
