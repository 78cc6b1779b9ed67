// A thread's sleep is its lifetime less its time on, and waiting for, a CPU. Each time that the
// thread is found blocked, the sleep since the last such time goes to that place.
#include "libprobe/collectors/profile/sleep.hpp"

#include <pthread.h>

#include <bit>
#include <cstdio>
#include <optional>
#include <utility>

#include "libprobe/base/clock.hpp"
#include "libprobe/collectors/profile/timers.hpp"
#include "libprobe/stacks/python.hpp"

namespace hpcdiag::probe::profile {
namespace {

// More sleep than this since a thread was last found blocked was, most likely, somewhere else.
constexpr uint64_t kMostIntervalsPerPlace = 4;
// A thread that was off its CPU for less than this part of an interval is not looked at.
constexpr uint64_t kNegligiblePart = 50;

// Only the main thread's files stay open: the sampler has few descriptors to spare.
std::string_view read_task_file(SampledFile& file, pid_t tid, const char* name,
                                std::span<char> buffer) {
  if (file.is_open()) return file.read(nullptr, buffer);
  std::array<char, 64> path{};
  std::snprintf(path.data(), path.size(), "/proc/self/task/%d/%s", tid, name);
  return tid == getpid() ? file.read(path.data(), buffer) : read_file(path.data(), buffer);
}

std::optional<BlockedCall> blocked_call(Sleep& sleep) {
  std::array<char, 256> buffer;
  return BlockedCall::parse(read_task_file(sleep.system_call, sleep.tid, "syscall", buffer));
}

// Its sleep that has not been charged yet, which now counts as charged.
uint64_t take_sleep(SampledThread& thread, uint64_t now) {
  Sleep& sleep = thread.sleep;
  std::array<char, 96> buffer;
  std::string_view text = read_task_file(sleep.schedstat, sleep.tid, "schedstat", buffer);
  if (text.empty()) return 0;
  const uint64_t on_cpu = std::max(take_number(text), sleep.cpu_ns);
  const uint64_t awake = on_cpu + take_number(text);
  const uint64_t accounted = thread.started_ns + awake + sleep.charged_ns;
  const uint64_t rest = now - std::min(now, accounted);
  sleep.charged_ns += rest;
  return rest;
}

void add_without_path(pid_t tid, uint64_t asleep_ns, bool before_mpi = false) {
  Sample sample(tid == getpid());
  sample.record.asleep_ns = asleep_ns;
  if (before_mpi) sample.record.before_mpi = 1;
  if (asleep_ns != 0) add_sample(sample);
}

// The thread may end at any moment, and its variables with it.
ThreadContext copy_of(const ThreadContext* context, MemoryReader& memory) {
  std::array<uintptr_t, sizeof(ThreadContext) / sizeof(uintptr_t)> words{};
  auto address = reinterpret_cast<uintptr_t>(context);
  for (uintptr_t& word : words) word = memory.read(std::exchange(address, address + sizeof word));
  return std::bit_cast<ThreadContext>(words);
}

// A thread that blocks before its first sample has not told its PyThreadState. CPython keeps that
// under a pthread key, and so at the same place in every thread's descriptor.
uintptr_t python_state_of(const SampledThread& thread, MemoryReader& memory) {
  constexpr uintptr_t kDescriptorBytes = 2048;
  static uintptr_t from_context = 0;
  if (thread.python_state != 0 || !python::is_started) return thread.python_state;
  const uintptr_t descriptor = pthread_self() - reinterpret_cast<uintptr_t>(&thread_context);
  for (const SampledThread* other = all_sampled_threads(); other != nullptr && from_context == 0;
       other = other->next) {
    const uintptr_t state = other->python_state;
    const auto context = reinterpret_cast<uintptr_t>(other->context.load());
    for (uintptr_t at = 0; state != 0 && at < kDescriptorBytes; at += sizeof state) {
      if (memory.read(context + descriptor + at) == state) from_context = descriptor + at;
    }
  }
  const auto context = reinterpret_cast<uintptr_t>(thread.context.load());
  return from_context == 0 ? 0 : memory.read(context + from_context);
}

void sample_if_blocked(SampledThread& thread, uint64_t now, uint64_t interval_ns) {
  Sleep& sleep = thread.sleep;
  const std::optional<BlockedCall> call = blocked_call(sleep);
  if (!call) return;
  const Interrupted at{call->instruction, call->stack_pointer, 0};
  MemoryReader memory(samplers_copies());
  const uintptr_t python_state = python_state_of(thread, memory);
  memory.read(at.stack_pointer);
  const ThreadContext context = copy_of(thread.context, memory);
  // What was read is only good if the thread has not run meanwhile.
  if (thread_cpu_ns(sleep.tid) != sleep.cpu_ns) return;
  Sample sample(sleep.tid == getpid());
  describe(sample, {at, context, python_state, false}, memory);
  if (sample.depth != 0) sleep.call = call;
  sleep.blocked.set(sample, context);
  const uint64_t asleep_ns = take_sleep(thread, now);
  sample.record.asleep_ns = std::min(asleep_ns, kMostIntervalsPerPlace * interval_ns);
  add_without_path(sleep.tid, asleep_ns - sample.record.asleep_ns);
  sleep.place = add_sample(sample);
}

// `since_ns` is when the sampler last looked at the threads.
void look_at(SampledThread& thread, pid_t tid, uint64_t since_ns) {
  Sleep& sleep = thread.sleep;
  if (sleep.tid != tid) {
    sleep.system_call.close();
    sleep.schedstat.close();
    sleep = {};
    sleep.tid = tid;
  }
  const uint64_t cpu_ns = thread_cpu_ns(tid);
  const uint64_t now = clock_ns();
  const uint64_t interval_ns = now - std::max(sleep.seen_ns, thread.started_ns.load());
  const uint64_t ran_ns = cpu_ns - std::exchange(sleep.cpu_ns, cpu_ns);
  sleep.seen_ns = now;
  const bool before_mpi = is_before_mpi();
  const bool is_same_phase = std::exchange(sleep.before_mpi, before_mpi) == before_mpi;
  if (ran_ns == 0 && sleep.place != nullptr &&
      is_same_phase) {  // as the idle threads of a pool are
    format::SampleRecord amounts{};
    sleep.charged_ns += amounts.asleep_ns = interval_ns;
    return add_to(*sleep.place, amounts);
  }
  sleep.place = nullptr;
  sleep.call.reset();
  if (since_ns == 0 || is_last_sample()) {
    // The sampler starts in MPI_Init at the latest. At its end the main thread waits for it.
    add_without_path(tid, take_sleep(thread, now), since_ns == 0);
  } else if (tid != thread_id() && ran_ns + interval_ns / kNegligiblePart < interval_ns) {
    sample_if_blocked(thread, now, now - since_ns);
  }
}

}  // namespace

MemoryReader::Copies& samplers_copies() {
  static MemoryReader::Copies copies;
  return copies;
}

bool sight_in_mpi(const SampledThread& thread, const format::MpiThreadRecord& mpi, Sighting& seen) {
  MemoryReader memory(samplers_copies());
  const ThreadContext context = copy_of(thread.context, memory);
  // The thread may have ended, and its variables' memory be in other use.
  if (context.mpi_call == nullptr || context.mpi_record != &mpi) return false;
  const uint64_t progress = observe(mpi.progress);
  const uint32_t site = observe(mpi.current_site);
  const uintptr_t frame = observe(context.mpi_call->frame);
  if (site == format::kNoIndex || frame == 0) return false;
  const uintptr_t python_state = python_state_of(thread, memory);
  MemoryReader stack(samplers_copies());
  Sample sample(false);
  describe(sample, {{stack.read(frame - sizeof frame) - 1, frame, 0}, context, python_state, false},
           stack);
  seen = {site, format::Activity::kInMpi, context.openmp, progress, sample.depth, sample.path};
  return sample.depth != 0 && observe(mpi.progress) == progress && observe(mpi.polls) == 0 &&
         observe(mpi.current_site) == site;
}

void sample_sleeping_threads() {
  static uint64_t since_ns = 0;
  const uint64_t now = clock_ns();
  for (SampledThread* thread = all_sampled_threads(); thread != nullptr; thread = thread->next) {
    if (const pid_t tid = thread->tid) look_at(*thread, tid, since_ns);
  }
  since_ns = now;
}

}  // namespace hpcdiag::probe::profile
