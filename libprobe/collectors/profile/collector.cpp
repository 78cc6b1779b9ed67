// Starts the sampling of stacks, and adds the samples to the capture.
#include "libprobe/process/collector.hpp"

#include <cerrno>
#include <cstdlib>

#include "libprobe/base/clock.hpp"
#include "libprobe/collectors/profile/core_speed.hpp"
#include "libprobe/collectors/profile/current_stacks.hpp"
#include "libprobe/collectors/profile/processor.hpp"
#include "libprobe/collectors/profile/timers.hpp"
#include "libprobe/format/launch.hpp"
#include "libprobe/loader/modules.hpp"
#include "libprobe/process/dispositions.hpp"
#include "libprobe/process/dlclose.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::profile {
namespace {

// Storing runs with cold caches, so it is not done at every sample. A kill loses the samples of
// this part of the run at most.
constexpr uint64_t kRunPerStoringInterval = 8;
constexpr uint64_t kLongestStoringIntervalNs = 500'000'000;

format::ProfileRecord* profile = nullptr;
uint64_t storing_ns = 0;
uint64_t stored_at_ns = 0;

void store_totals() {
  const uint64_t own_ns =
      thread_id() == sampler_thread_id() ? clock_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
  publish(profile->cpu_ns, std::max(clock_ns(CLOCK_PROCESS_CPUTIME_ID), own_ns) - own_ns);
  publish(profile->cost_ns, storing_ns + handler_ns());
  publish(profile->stopped, still_has_sampling_signal() ? 0 : 1);
}

void sample_and_store(void* /*unused*/) {
  const uint64_t start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  sample_sleeping_threads();
  store_current_stacks();
  const uint64_t now = process_record().last_ns;
  const uint64_t interval = std::min((now - process_record().start_ns) / kRunPerStoringInterval,
                                     kLongestStoringIntervalNs);
  const bool is_due = is_last_sample() || now - stored_at_ns >= interval;
  if (is_last_sample()) add_unplaced_faults();
  if (is_due) {
    stored_at_ns = now;
    store_call_tree();
    describe_processor(has_met_subnormals());
  }
  storing_ns += clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
  if (is_due) store_totals();
}

void sample() {
  store_core_speed();
  if (profile != nullptr && can_find_modules()) while_libraries_stay(sample_and_store, nullptr);
}

// The library's addresses will have no name afterwards.
void before_dlclose(const void* /*library*/) {
  if (profile == nullptr || InsideProbe::active() || !is_recorded_process()) return;
  while_libraries_stay(
      [](void* /*unused*/) {
        if (can_find_modules()) store_call_tree();
      },
      nullptr);
}

void start() {
  const char* setting = std::getenv(format::kStacksVariable);
  const std::string_view wanted = setting == nullptr ? "" : setting;
  // Under Valgrind a signal can interrupt a system call, and the time is Valgrind's anyway.
  if (format::is_launcher(program_invocation_short_name) || runs_under_valgrind()) return;
  if (wanted == format::kNoStacks) return start_signal_stacks();
  if (!reserve_call_tree(wanted == format::kDenseStacks)) return;
  profile = Table<format::ProfileRecord>::append({0, 0, kCanUnwindInterrupted, 0},
                                                 format::Evidence::kStacks)
                .record;
  start_timers(wanted == format::kDenseStacks);
}

HPCDIAG_COLLECTOR kProfile{.start = start,
                           .sample = sample,
                           .thread_starts = sample_this_thread,
                           .job_unloads = before_dlclose,
                           .job_enters_sandbox = give_up_sampling_signal};

}  // namespace
}  // namespace hpcdiag::probe::profile
