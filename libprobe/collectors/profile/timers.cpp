// The kernel is called directly: a new thread comes here before sanitizers have set it up, and the
// signal may interrupt a sanitizer's own code.
#include "libprobe/collectors/profile/timers.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <utility>

#include "libprobe/base/storage.hpp"
#include "libprobe/base/thread_exit.hpp"
#include "libprobe/collectors/profile/core_speed.hpp"
#include "libprobe/collectors/profile/registers.hpp"
#include "libprobe/process/dispositions.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/workers.hpp"
#include "libprobe/stacks/python_samples.hpp"

namespace hpcdiag::probe::profile {
namespace {

// The kernel looks at the timer on each of its ticks, which are 1 to 10 ms apart, so a period ends
// at the first tick after it.
struct Pace {
  uint64_t shortest_ns;
  uint64_t thinnest_ns;
  // Slow samples come less often. A short job needs its few samples more than a long one does.
  uint64_t first_period_per_cost;
  uint64_t later_period_per_cost;
};
constexpr Pace kDefaultPace{3'000'000, 49'000'000, 400, 800};
constexpr Pace kDensePace{900'000, 900'000, 100, 100};
constexpr uint64_t kShortJobNs = 1'000'000'000;
constexpr uint64_t kSamplesBeforeThinning = 500;
constexpr uint64_t kSamplesPerTiming = 4;  // reading the clock is a tenth of a sample's cost
constexpr uint64_t kLongestPeriodNs = 100'000'000;
// The most user time charged to one sample. A longer interval means that the signal was blocked, so
// the sampled stack is not where the time went.
constexpr uint64_t kHeaviestSampleNs = 250'000'000;
// Each timer takes one of the signals that all of the user's processes may have queued.
constexpr uint64_t kQueuedSignalsPerTimer = 64;
constexpr int kNoTimer = SampledThread::kNoTimer;

Pace pace = kDefaultPace;
std::atomic<SampledThread*> newest{nullptr};
std::atomic<int64_t> timers_left{0};
std::atomic<uint64_t> total_cost_ns{0};
clockid_t timer_clock = CLOCK_THREAD_CPUTIME_ID;
HPCDIAG_THREAD_LOCAL SampledThread* this_thread = nullptr;

uint64_t read_clock() {
  return kernel_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t rise(uint64_t from, uint64_t to) {
  return to - std::min(from, to);
}

ThreadUsage read_usage() {
  rusage usage;
  if (syscall(SYS_getrusage, RUSAGE_THREAD, &usage) != 0) return {};
  return {cpu_ns_of(usage),
          static_cast<uint64_t>(usage.ru_stime.tv_sec * 1'000'000 + usage.ru_stime.tv_usec) * 1000,
          static_cast<uint64_t>(usage.ru_minflt + usage.ru_majflt),
          static_cast<uint64_t>(usage.ru_majflt)};
}

// Arms the timer for one signal only, so that a thread that blocks it gets no second.
void arm(const SampledThread& thread, uint64_t after_ns) {
  const itimerspec once{{}, {0, static_cast<long>(after_ns)}};
  syscall(SYS_timer_settime, thread.timer.load(), 0, &once, nullptr);
}

uint64_t period_of(const SampledThread& thread) {
  const uint64_t thinned = std::min(thread.sampled_ns / kSamplesBeforeThinning, pace.thinnest_ns);
  const uint64_t per_cost =
      thread.sampled_ns < kShortJobNs ? pace.first_period_per_cost : pace.later_period_per_cost;
  return std::clamp(std::max(thinned, per_cost * thread.usual_cost_ns), pace.shortest_ns,
                    kLongestPeriodNs);
}

void delete_timer(SampledThread& thread) {
  const int timer = thread.timer.exchange(kNoTimer);
  if (timer == kNoTimer) return;
  syscall(SYS_timer_delete, timer);
  ++timers_left;
}

// Gives the sample the thread's time since the last. It is the kernel's if that is where the timer
// expired, so over many samples each line gets its own share.
void weigh(format::SampleRecord& record, SampledThread& thread, Origin origin) {
  const ThreadUsage usage = read_usage();
  const ThreadUsage before = std::exchange(thread.usage, usage);
  const uint64_t kernel_ns = rise(before.kernel_ns, usage.kernel_ns);
  const uint64_t faults = rise(before.page_faults, usage.page_faults);
  thread.unplaced_faults += faults;
  thread.unplaced_major_faults += rise(before.major_faults, usage.major_faults);

  // A hypervisor's own faults set the same flag as the kernel's.
  if (origin == Origin::kPageFault && faults == 0) origin = Origin::kUserCode;
  record.count = 1;
  record.cpu_ns = std::min(rise(before.cpu_ns, usage.cpu_ns) + std::exchange(thread.carried_ns, 0),
                           kHeaviestSampleNs + kernel_ns);
  if (origin != Origin::kUserCode) {
    const bool is_whole = origin != Origin::kUnknown && record.cpu_ns <= kHeaviestSampleNs;
    record.kernel_ns = is_whole ? record.cpu_ns : std::min(record.cpu_ns, kernel_ns);
  }
  if (origin == Origin::kPageFault ||
      (origin == Origin::kUnknown && faults > 0 && record.kernel_ns > 0)) {
    record.page_faults = thread.unplaced_faults.exchange(0);
    record.major_faults = thread.unplaced_major_faults.exchange(0);
  }
}

// The signal that was held back arrives in the system call that unblocks it, which took no time.
bool has_just_unblocked([[maybe_unused]] const ucontext_t& context) {
#if defined(__x86_64__)
  const greg_t* registers = context.uc_mcontext.gregs;
  return (registers[REG_RDI] == SIG_UNBLOCK || registers[REG_RDI] == SIG_SETMASK) &&
         registers[REG_R10] == sizeof(uint64_t) && registers[REG_RAX] == 0;
#else
  return false;
#endif
}

void take_sample(SampledThread& thread, const ucontext_t& context, bool in_probe) {
  const Interrupted at = interrupted_at(context);
  if (at.stack_pointer > thread_context.file_call_frame) thread_context.file_call_frame = 0;
  thread.python_state = python::has_started() ? python::thread_state() : 0;
  MemoryReader memory;
  Sample sample(thread.main);
  describe(sample, {at, thread_context, thread.python_state, in_probe}, memory);
  Origin origin =
      timer_clock == CLOCK_THREAD_CPUTIME_ID ? origin_of(context, memory) : Origin::kUnknown;
  if (origin == Origin::kSystemCall && has_just_unblocked(context)) {
    origin = Origin::kUnknown;
    sample.depth = 0;
  }
  weigh(sample.record, thread, origin);
  thread.running.set(sample, thread_context);
  const bool computes = sample.depth > 0 && sample.record.kernel_ns == 0 &&
                        sample.record.activity != format::Activity::kInMpi;
  if (computes && works_on_subnormals(context, memory)) {
    sample.record.subnormal_ns = sample.record.cpu_ns;
  }
  const Totals* totals = add_sample(sample);
  if (computes && totals != nullptr) offer_registers(*totals, context);
  if (thread.main && sample.record.activity != format::Activity::kInMpi) test_core_speed();
  thread.sampled_ns += sample.record.cpu_ns;
}

void note_cost(SampledThread& thread, uint64_t cost_ns) {
  // The first samples of a path fault the unwind tables in, which says nothing of the next.
  constexpr uint64_t kLargestStepNs = 10'000;
  const uint64_t usual_ns = thread.usual_cost_ns;
  total_cost_ns += kSamplesPerTiming * cost_ns;
  thread.usual_cost_ns = (3 * usual_ns + std::min(cost_ns, usual_ns + kLargestStepNs)) / 4;
}

// Not inlined: the handler's own frame must be small, since it may be on a stack of the job's.
[[gnu::noinline]] void sample_and_arm(SampledThread& thread, const ucontext_t& context,
                                      bool in_probe) {
  constexpr size_t kTouchedStackBytes = 16 << 10;
  const InsideProbe inside;
  if (thread.samples++ == 0) count_touched(kTouchedStackBytes);
  const bool is_timed = thread.samples % kSamplesPerTiming == 0;
  const uint64_t start = is_timed ? read_clock() : 0;
  take_sample(thread, context, in_probe);
  arm(thread, period_of(thread));
  if (is_timed) note_cost(thread, read_clock() - start);
}

void on_timer(int /*signal*/, siginfo_t* /*info*/, void* context) {
  SampledThread* thread = this_thread;
  if (thread == nullptr || !recording() || thread->paused) {
    return;
  }
  const auto sample = [thread, context, in_probe = InsideProbe::active()] {
    sample_and_arm(*thread, *static_cast<ucontext_t*>(context), in_probe);
  };
  thread->stack.holds(own_frame()) ? sample() : on_probe_stack(sample);
  workers::sample_if_due(workers::Occasion::kTimer);
}

// Deletes the thread's timer, but not in a forked child: there the id may be that of the job's own.
void end_thread() {
  SampledThread* thread = std::exchange(this_thread, nullptr);
  if (!is_recorded_process()) return;
  delete_timer(*thread);
  thread->stack.remove();
  thread->carried_ns += rise(thread->usage.cpu_ns, read_clock());
  thread->tid = 0;
  thread->taken = false;
}

SampledThread* take_thread() {
  for (SampledThread* thread = newest; thread != nullptr; thread = thread->next) {
    if (!thread->taken.load(std::memory_order_relaxed) && !thread->taken.exchange(true)) {
      return thread;
    }
  }
  Pages pages;  // the arena's lock would call the sanitizer
  if (!pages.grow_to(sizeof(SampledThread))) return nullptr;
  auto* thread = new (pages.data()) SampledThread;
  thread->next = newest;
  while (!newest.compare_exchange_weak(thread->next, thread)) continue;
  return thread;
}

int create_timer() {
  sigevent event;
  event.sigev_value = {kSamplingValue};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSamplingSignal;
  event._sigev_un._tid = thread_id();
  int timer = kNoTimer;
  if (--timers_left >= 0 && syscall(SYS_timer_create, timer_clock, &event, &timer) == 0) {
    return timer;
  }
  ++timers_left;
  return kNoTimer;
}

// Before Linux 5.10 a timer that expired inside a system call could interrupt it, so there the
// timer counts only user time.
void choose_clock() {
  constexpr clockid_t kOwnUserTime = -3;  // the kernel's encoding of this thread's user-time clock
  utsname system{};
  uname(&system);
  std::string_view release = system.release;
  const uint64_t major = take_number(release);
  if (std::pair(major, take_number(release)) < std::pair<uint64_t, uint64_t>(5, 10)) {
    timer_clock = kOwnUserTime;
  }
}

// A child of vfork shares the variables, but has no timer.
bool has_own_timer() {
  return this_thread != nullptr && this_thread->timer != kNoTimer && is_recorded_process();
}

void delete_timers() {
  for (SampledThread* thread = newest; thread != nullptr; thread = thread->next) {
    delete_timer(*thread);
  }
}

}  // namespace

void start_timers(bool dense) {
  if (dense) pace = kDensePace;
  rlimit queued{};
  getrlimit(RLIMIT_SIGPENDING, &queued);
  timers_left = static_cast<int64_t>(queued.rlim_cur / kQueuedSignalsPerTimer);
  choose_clock();
  if (claim_sampling_signal(on_timer, delete_timers)) sample_this_thread();
}

void start_signal_stacks() {
  claim_signal_stacks();
  sample_this_thread();
}

void sample_this_thread() {
  const bool is_sampled = has_sampling_signal();
  if ((!is_sampled && !has_claimed_signal_stacks()) || this_thread != nullptr) return;
  const KeepsErrno keeps_errno;
  SampledThread* thread = take_thread();
  if (thread == nullptr) return;
  if (!is_sampled) {
    this_thread = thread;
    at_thread_exit(end_thread);
    thread->stack.install();
    return;
  }
  thread->timer = create_timer();
  thread->main = thread_id() == getpid();
  const uint64_t cpu_ns = read_clock();
  thread->usage = thread->main ? read_usage() : ThreadUsage{};
  thread->python_state = 0;
  thread->context = &thread_context;
  thread->started_ns = kernel_clock_ns(CLOCK_MONOTONIC) - cpu_ns;
  thread->tid = thread_id();
  this_thread = thread;
  at_thread_exit(end_thread);
  if (!has_sampling_signal()) delete_timer(*thread);
  if (thread->timer == kNoTimer) return;
  // Unblock the signal: many runtimes start their threads with all signals blocked.
  const uint64_t mask = uint64_t{1} << (kSamplingSignal - 1);
  syscall(SYS_rt_sigprocmask, SIG_UNBLOCK, &mask, nullptr, sizeof mask);
  const uint64_t period = period_of(*thread);
  thread->paused = !thread->stack.install();
  if (!thread->paused) arm(*thread, period - std::min(thread->carried_ns, period - 1));
}

void pause_this_thread() {
  if (!has_own_timer()) return;
  const KeepsErrno keeps_errno;
  this_thread->paused = true;
  arm(*this_thread, 0);
}

// A whole period passes first. Coroutine libraries make a context by taking a signal on its stack,
// and a second signal before they have removed that stack would overwrite it.
void resume_this_thread() {
  if (!has_own_timer()) return;
  const KeepsErrno keeps_errno;
  this_thread->paused = !this_thread->stack.install();
  if (!this_thread->paused) arm(*this_thread, period_of(*this_thread));
}

SampledThread* all_sampled_threads() {
  return newest;
}

uint64_t handler_ns() {
  return total_cost_ns;
}

void add_unplaced_faults() {
  for (SampledThread* thread = newest; thread != nullptr; thread = thread->next) {
    Sample sample(thread->tid == getpid());
    sample.record.page_faults = thread->unplaced_faults.exchange(0);
    sample.record.major_faults = thread->unplaced_major_faults.exchange(0);
    if (sample.record.page_faults != 0) add_sample(sample);
  }
}

}  // namespace hpcdiag::probe::profile
