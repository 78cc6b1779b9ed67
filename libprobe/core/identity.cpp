#include "libprobe/core/identity.hpp"

#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

#include "libprobe/core/cgroup.hpp"
#include "libprobe/core/clock.hpp"
#include "libprobe/core/table.hpp"
#include "libprobe/format/environment.hpp"
#include "libprobe/format/launch.hpp"

namespace hpcdiag::probe {
namespace {

std::string_view variable(const char* name) {
  const char* value = name == nullptr ? nullptr : std::getenv(name);
  return value == nullptr ? "" : value;
}

int32_t number_in(const char* name) {
  std::string_view value = variable(name);
  return value.empty() ? -1 : static_cast<int32_t>(take_number(value));
}

// Hydra names no job in the environment, but all of its proxies report to one address.
std::string_view hydra_control_port(std::span<char> buffer) {
  constexpr int kMostAncestors = 8;
  std::array<char, 64> path{};
  uint64_t pid = getppid();
  for (int generation = 0; generation < kMostAncestors && pid > 1; ++generation) {
    std::snprintf(path.data(), path.size(), "/proc/%lu/cmdline", pid);
    for (std::string_view words = read_file(path.data(), buffer); !words.empty();) {
      if (take_until(words, '\0') == "--control-port") return take_until(words, '\0');
    }
    std::snprintf(path.data(), path.size(), "/proc/%lu/stat", pid);
    std::string_view status = read_file(path.data(), buffer);
    status.remove_prefix(status.rfind(')') + 1);
    pid = take_number(status);
  }
  return {};
}

std::string_view find_step(std::string_view launcher, std::span<char> buffer) {
  std::string_view step = variable(format::kStepVariable);
  if (step.empty() && launcher == "hydra") step = hydra_control_port(buffer);
  if (step.empty()) step = variable("PMIX_NAMESPACE");
  if (step.empty() && !variable("SLURM_STEP_ID").empty()) {
    std::snprintf(buffer.data(), buffer.size(), "%d.%d", number_in("SLURM_JOB_ID"),
                  number_in("SLURM_STEP_ID"));
    step = buffer.data();
  }
  return step;
}

void describe_launch(format::ProcessRecord& record, std::span<char> buffer) {
  for (const format::LauncherVariables& launcher : format::kLauncherVariables) {
    if (variable(launcher.rank).empty()) continue;
    record.launcher = store_text(launcher.launcher);
    record.launcher_rank = number_in(launcher.rank);
    record.launcher_size = number_in(launcher.size);
    record.step = store_text(find_step(launcher.launcher, buffer));
    return;
  }
}

uint64_t cgroup_memory_limit() {
  uint64_t lowest = 0;
  for (Cgroup group("memory"); group.exists(); group.go_up()) {
    std::array<char, 32> buffer{};
    std::string_view text =
        group.read(group.is_v2() ? "memory.max" : "memory.limit_in_bytes", buffer);
    const uint64_t limit = take_number(text);
    const bool unlimited = limit == 0 || limit >= uint64_t{1} << 62;
    if (!unlimited && (lowest == 0 || limit < lowest)) lowest = limit;
  }
  return lowest;
}

}  // namespace

const char* program_path() {
  static std::array<char, PATH_MAX> path;
  if (path[0] == '\0' && readlink("/proc/self/exe", path.data(), path.size() - 1) < 0) {
    return program_invocation_name;
  }
  return path.data();
}

const char* host_name() {
  static utsname system;
  if (system.nodename[0] == '\0') uname(&system);
  return system.nodename;
}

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

void describe(format::ProcessRecord& record) {
  std::array<char, 4096> buffer{};
  record.host = store_text(host_name());
  record.program = store_text(program_path());
  record.arguments = store_text(read_file("/proc/self/cmdline", buffer));
  describe_launch(record, buffer);
  struct sysinfo host {};
  if (sysinfo(&host) == 0) record.host_memory_bytes = host.totalram * host.mem_unit;
  record.cgroup_memory_bytes = cgroup_memory_limit();
}

void mark_alive(format::ProcessRecord& record) {
  // The two readings give the rate of ticks, so a pair that the scheduler split is taken again.
  constexpr uint64_t kCloseEnoughNs = 5000;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const uint64_t now = clock_ns();
    publish(record.last_ticks, ticks());
    publish(record.last_ns, now);
    if (clock_ns() - now < kCloseEnoughNs) return;
  }
}

}  // namespace hpcdiag::probe
