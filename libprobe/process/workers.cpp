#include "libprobe/process/workers.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "libprobe/base/probe_stack.hpp"
#include "libprobe/base/thread_count.hpp"
#include "libprobe/loader/next.hpp"
#include "libprobe/node/node_folder.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/sampler.hpp"
#include "libprobe/process/serial.hpp"
#include "libprobe/process/thread_context.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::workers {
namespace {

// A file costs about a millisecond, which a child on its way to exec must not pay.
constexpr uint64_t kLeastCpuNs = 10'000'000;
constexpr uint64_t kLeastIoTicks = 10'000'000;  // at 1 to 4 ticks a nanosecond, as are these:
constexpr uint64_t kShortestIntervalTicks = 25'000'000;
constexpr uint64_t kLongestIntervalTicks = 600'000'000;

// Memory that a process shares with its forked children and their children.
struct Family {
  uint32_t parent_pid;
  std::atomic<uint32_t> workers_use;
  std::atomic<uint32_t> worthwhile_workers;
  std::atomic<bool> folder_is_claimed;
  std::atomic<bool> folder_is_set;
  Path folder;
};

HPCDIAG_INHERITED std::atomic<Family*> family{nullptr};
std::atomic<bool> has_asked_for_file{false};

// CPU time of children that are not the job's: ours, and those from before an exec.
std::atomic<uint64_t> discounted_cpu_ns{0};

HPCDIAG_NEXT(void(int)) next_exit{{"_exit"}};

uint64_t children_cpu_ns() {
  rusage usage{};
  syscall(SYS_getrusage, RUSAGE_CHILDREN, &usage);
  return cpu_ns_of(usage);
}

void sample_children() {
  static format::ChildrenRecord* record = nullptr;
  const uint64_t all_ns = children_cpu_ns();
  const uint64_t cpu_ns = all_ns - std::min<uint64_t>(all_ns, discounted_cpu_ns);
  const Family* shared = family;
  const uint32_t worthwhile = shared == nullptr ? 0 : shared->worthwhile_workers.load();
  if (is_worker() || (cpu_ns < kLeastCpuNs && worthwhile == 0)) return;
  if (record == nullptr) {
    record = Table<format::ChildrenRecord>::append({}, format::Evidence::kThreads).record;
  }
  publish(record->cpu_ns, cpu_ns);
  publish(record->unrecorded_workers, worthwhile - std::min(worthwhile, format::kMaxWorkers));
}

HPCDIAG_COLLECTOR kChildren{.start = [] { discounted_cpu_ns = children_cpu_ns(); },
                            .sample = sample_children};

// Python's multiprocessing ends every worker this way. What MPI needs at the end is not safe here,
// so its processes stay unsealed.
[[noreturn]] void exit_at_once(int status) {
  if (recording() && !InsideProbe::active() && is_recorded_process()) {
    run_hooks(&Collector::exits, status, true);
    run_hooks(&Collector::exits_at_once);
    if (is_worker() ? (observe(process_record().uses) & format::kUsesMpi) == 0
                    : (!has_file() || is_serial_step()) && serial::is_old_enough()) {
      on_probe_stack([status] {
        record_if_worthwhile(true);
        finish_process(status);
      });
    }
  }
  if (auto* next = next_exit.if_known()) next(status);
  for (;;) syscall(SYS_exit_group, status);
}

}  // namespace

bool is_worker() {
  return process_record().parent_pid != 0;
}

bool prepare_family() {
  if (family != nullptr) return true;
  const SignalsBlocked blocked;
  const InsideProbe inside;
  const long memory = syscall(SYS_mmap, nullptr, sizeof(Family), PROT_READ | PROT_WRITE,
                              MAP_SHARED | MAP_ANONYMOUS, -1, 0L);
  if (memory == -1) return false;
  auto* made = reinterpret_cast<Family*>(memory);
  made->parent_pid = process_record().pid;
  Family* none = nullptr;
  if (!family.compare_exchange_strong(none, made)) unmap(made, sizeof(Family));
  if (has_file() && !is_serial_step()) share_folder();
  return true;
}

void share_folder() {
  Family* shared = family;
  if (shared == nullptr || shared->folder_is_claimed.exchange(true)) return;
  const std::string_view folder = output_folder();
  std::ranges::copy(folder, shared->folder.data());
  shared->folder_is_set = true;
}

void add_use(format::Use use) {
  if (!is_worker()) return;
  family.load()->workers_use |= use;
  if (use != format::kUsesMpi && family.load()->folder_is_set) return;
  process_record().parent_pid = 0;
  family = nullptr;
}

bool any_uses(format::Use use) {
  const Family* shared = family;
  return shared != nullptr && (shared->workers_use & use) != 0;
}

void start() {
  start_as_worker(family.load()->parent_pid);
  wiped_on_fork.next_sample_ticks = ticks() + kShortestIntervalTicks;
}

void record_if_worthwhile(bool at_exit) {
  if (has_file()) return;
  if (!is_worker()) {
    if (serial::wants_file(at_exit)) give_serial_file();
    return;
  }
  Family& shared = *family;
  const bool worthwhile =
      thread_context.io_ticks >= kLeastIoTicks || clock_ns(CLOCK_PROCESS_CPUTIME_ID) >= kLeastCpuNs;
  // A serial step shares no folder: it may sleep from its fork to its end, and so have no file yet.
  const bool has_folder = shared.folder_is_set;
  if (!worthwhile || (!has_folder && !serial::wants_file(at_exit)) ||
      has_asked_for_file.exchange(true) || ++shared.worthwhile_workers > format::kMaxWorkers) {
    return;
  }
  has_folder ? give_worker_file(shared.folder.data()) : give_serial_file();
}

void discount_child(uint64_t cpu_ns) {
  discounted_cpu_ns += cpu_ns;
}

void sample(Occasion occasion) {
  if (InsideProbe::active() || !recording() || !is_recorded_process()) return;
  on_probe_stack([occasion] {
    uint64_t due = wiped_on_fork.next_sample_ticks;
    const uint64_t interval = std::clamp(
        ticks_since(process_record().start_ticks) / 128,
        is_worker() ? kShortestIntervalTicks : serial::kIntervalTicks, kLongestIntervalTicks);
    if (due == 0 ||
        !wiped_on_fork.next_sample_ticks.compare_exchange_strong(due, ticks() + interval))
      return;
    // A sample opens files, and another thread may be counting on the lowest free descriptor.
    if ((occasion == Occasion::kTimer || !is_worker()) && thread_count() > 1) return;
    record_if_worthwhile(false);
    const bool is_serial = !is_worker() || is_serial_step();
    if (is_serial && !serial::needs_samples()) {
      if (!is_worker()) wiped_on_fork.next_sample_ticks = 0;
    } else if (has_file() || is_serial_step()) {
      sample_on_this_thread(false);
    }
  });
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
HPCDIAG_EXPORT void _exit(int status) {
  exit_at_once(status);
}

HPCDIAG_EXPORT void _Exit(int status) noexcept {
  exit_at_once(status);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

}  // namespace hpcdiag::probe::workers
