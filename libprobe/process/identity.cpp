#include "libprobe/process/identity.hpp"

#include <sys/sysinfo.h>
#include <unistd.h>

#include "libprobe/base/cgroup.hpp"
#include "libprobe/base/clock.hpp"
#include "libprobe/format/clock.hpp"
#include "libprobe/format/environment.hpp"
#include "libprobe/node/step.hpp"
#include "libprobe/process/ancestry.hpp"
#include "libprobe/process/serial.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe {
namespace {

uint64_t exec_ns = 0;

void describe_launch(format::ProcessRecord& record) {
  const format::LauncherVariables* launcher = find_launcher();
  if (launcher == nullptr) return;
  record.launcher = store_text(launcher->launcher);
  record.launcher_rank = number_in(launcher->rank);
  record.launcher_size = number_in(launcher->size);
  record.step = store_text(step_key().data());
}

void describe_clock(std::span<char> buffer) {
  const uint64_t boot = digest(read_file("/proc/sys/kernel/random/boot_id", buffer));
  const uint64_t identity = digest(read_file("/proc/self/timens_offsets", buffer), boot);
  Table<format::ClockRecord>::append({identity}, format::Evidence::kWaits);
}

uint64_t cgroup_memory_limit() {
  uint64_t lowest = 0;
  for (Cgroup group("memory"); group.exists(); group.go_up()) {
    const uint64_t limit = group.memory_limit();
    if (limit != 0 && (lowest == 0 || limit < lowest)) lowest = limit;
  }
  return lowest;
}

// The kernel gives a process's start in hundredths of a second, so the CPU time before the probe's
// start, which note_loading left in loading_ns, is often the closer of two lower bounds.
uint64_t loading_time(const format::ProcessRecord& record, std::span<char> buffer) {
  constexpr int kFieldsBeforeStart = 20;
  constexpr uint64_t kNsPerTick = 10'000'000;
  if (record.loading_ns == 0) return 0;
  std::string_view fields = read_file("/proc/self/stat", buffer);
  if (fields.find(')') == std::string_view::npos) return record.loading_ns;
  fields.remove_prefix(fields.rfind(')'));
  for (int field = 0; field < kFieldsBeforeStart; ++field) take_until(fields, ' ');
  const uint64_t latest_start = (take_number(fields) + 1) * kNsPerTick;
  const uint64_t probe_start = clock_ns(CLOCK_BOOTTIME) - (clock_ns() - record.start_ns);
  const uint64_t age_ns = probe_start - std::min(probe_start, latest_start);
  // An exec before the process began was on another host, in a process with the same id.
  if (exec_ns != 0 && record.start_ns - exec_ns <= age_ns + kNsPerTick) {
    return record.start_ns - exec_ns;
  }
  return std::max(record.loading_ns, age_ns);
}

}  // namespace

bool is_named_by_user() {
  return number_in(format::kTargetVariable) == getpid();
}

void identify(format::ProcessRecord& record) {
  record.pid = getpid();
  record.exit_status = -1;
  record.launcher_rank = -1;
  record.launcher_size = -1;
  record.start_unix_ns = clock_ns(CLOCK_REALTIME);
  mark_alive(record);
  record.start_ns = record.last_ns;
  record.start_ticks = record.last_ticks;
}

void note_loading(format::ProcessRecord& record) {
  record.loading_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  std::string_view last_exec = variable(format::kExecVariable);
  if (take_number(last_exec) == record.pid) exec_ns = take_number(last_exec);
}

void describe(format::ProcessRecord& record) {
  std::array<char, 4096> buffer{};
  record.host = store_text(host_name());
  record.program = store_text(program_path());
  record.arguments = store_text(read_file("/proc/self/cmdline", buffer));
  describe_launch(record);
  format::AncestryRecord ancestry = read_ancestry().record;
  ancestry.serial = serial::kind();
  Table<format::AncestryRecord>::append(ancestry, format::Evidence::kThreads);
  describe_clock(buffer);
  record.loading_ns = loading_time(record, buffer);
  struct sysinfo host {};
  if (sysinfo(&host) == 0) record.host_memory_bytes = host.totalram * host.mem_unit;
  record.cgroup_memory_bytes = cgroup_memory_limit();
}

void mark_alive(format::ProcessRecord& record) {
  // Clock and tick counter are read together to calibrate the ticks: retry if the thread was
  // preempted between them.
  constexpr uint64_t kCloseEnoughNs = 5000;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t now = clock_ns();
    publish(record.last_ticks, ticks());
    publish(record.last_ns, now);
    if (clock_ns() - now < kCloseEnoughNs) return;
  }
}

}  // namespace hpcdiag::probe
