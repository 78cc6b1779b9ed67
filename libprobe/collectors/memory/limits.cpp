#include "libprobe/collectors/memory/limits.hpp"

#include <cstdio>

#include "libprobe/base/cgroup.hpp"
#include "libprobe/node/step.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/sampler.hpp"
#include "libprobe/process/workers.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::memory {
namespace {

using format::kNoValue;
using format::MemoryLimitsRecord;

// The kernel sums the host's counters over all CPUs for each reader. Open MPI lets the other ranks
// live for a second after a kill.
constexpr uint64_t kHostKillsIntervalNs = 500'000'000;

MemoryLimitsRecord* record = nullptr;
std::array<char, 1100> kills_file{};
uint64_t host_kills_read_ns = 0;

void find_limiting_group(MemoryLimitsRecord& limits) {
  const uint64_t limit = process_record().cgroup_memory_bytes;
  Cgroup limiting("memory");
  bool is_ancestor = false;
  for (Cgroup group = limiting; limit != 0 && group.exists(); group.go_up()) {
    if (group.memory_limit() == limit) {
      limiting = group;
      limits.cgroup_is_ancestor = is_ancestor;
    }
    is_ancestor = true;
  }
  if (limit != 0) limits.cgroup = store_text(limiting.folder());
  limits.cgroup_version = limiting.is_v2() ? 2 : 1;

  // v2 counts a kill in every ancestor, and v1 only in the victim's own group. In a container the
  // folders of the innermost groups may be missing.
  const char* name = limiting.is_v2() ? "memory.events" : "memory.oom_control";
  for (Cgroup group = limiting.is_v2() ? limiting : Cgroup("memory"); group.exists();
       group.go_up()) {
    std::array<char, 256> buffer{};
    limits.cgroup_kills = format::kills_in(group.read(name, buffer));
    if (limits.cgroup_kills == kNoValue) continue;
    std::snprintf(kills_file.data(), kills_file.size(), "%s/%s", group.folder(), name);
    limits.kills_file = store_text(kills_file.data());
    return;
  }
}

uint64_t slurm_bytes() {
  const auto number = [](const char* name) -> uint64_t { return std::max(number_in(name), 0); };
  const uint64_t per_node = number("SLURM_MEM_PER_NODE");
  return (per_node != 0 ? per_node : number("SLURM_MEM_PER_CPU") * number("SLURM_CPUS_ON_NODE"))
         << 20;
}

void sample_kills() {
  const uint64_t now_ns = process_record().last_ns;
  static std::array<char, 16384> buffer;
  static SampledFile of_cgroup;
  static SampledFile of_host;
  if (kills_file[0] != '\0') {
    const uint64_t kills = format::kills_in(of_cgroup.read(kills_file.data(), buffer));
    if (kills != kNoValue && kills > record->cgroup_kills) {
      publish(record->cgroup_kill_seen_ns, now_ns);
      publish(record->cgroup_kills, kills);
    }
  }
  if (now_ns - host_kills_read_ns < kHostKillsIntervalNs) return;
  host_kills_read_ns = now_ns;
  publish(record->host_kills, format::kills_in(of_host.read(format::kHostKillsFile, buffer)));
}

}  // namespace

void describe_limits() {
  if (workers::is_worker()) return;
  MemoryLimitsRecord limits{};
  limits.cgroup_kills = kNoValue;
  limits.host_kills = kNoValue;
  limits.in_slurm_job = !variable("SLURM_JOB_ID").empty();
  limits.slurm_bytes = slurm_bytes();
  find_limiting_group(limits);
  publish(record, Table<MemoryLimitsRecord>::append(limits, format::Evidence::kMemory).record);
}

void update_ulimits() {
  if (observe(record) == nullptr) return;
  const format::Ulimits now = read_ulimits({});
  publish(record->ulimits.address_space, now.address_space);
  publish(record->ulimits.data, now.data);
}

void sample_limits(const Sizes& sizes) {
  if (observe(record) == nullptr) return;
  record->ulimits = read_ulimits(sizes);
  sample_kills();
}

}  // namespace hpcdiag::probe::memory
