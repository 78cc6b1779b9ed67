// The memory of the ranks that did not end well: what they held, where they had allocated it, what
// limited it, and the allocations that failed.
#pragma once

#include <map>

#include "analyzers/studies/heap/owner.hpp"
#include "libprobe/format/memory_limits.hpp"

namespace hpcdiag {

using LineKey = uint64_t;                         // in LastMemory::lines
using BytesByLine = std::map<LineKey, uint64_t>;  // the few lines that hold most

struct FailedAllocation {
  bool on_device = false;
  std::string function;
  uint64_t bytes = 0;  // 0 if unknown
  std::optional<LineKey> line;
  uint64_t time_ns = 0;
  uint64_t mpi_calls_after = 0;
  bool recovered = false;  // these three are as in format::FailedAllocationRecord
  bool went_on = false;
  bool strict_overcommit = false;
  format::Ulimits ulimits{};
  BytesByLine held;
};

struct LastDevice {
  std::string name;
  std::array<uint8_t, 16> uuid{};
  uint64_t memory_bytes = 0;
  uint64_t used_bytes = 0;  // by this rank
};

struct RankLimits {
  uint64_t node_bytes = 0;
  uint64_t cgroup_bytes = 0;
  uint64_t slurm_bytes = 0;
  std::string cgroup;
  int cgroup_version = 0;  // 0 if unknown
  bool cgroup_is_ancestor = false;
  bool in_slurm_job = false;
  format::Ulimits ulimits{};
};

// As the rank last read them; format::kNoValue if it could not.
struct SeenKills {
  std::string cgroup_file;
  uint64_t in_cgroup = format::kNoValue;
  uint64_t on_host = format::kNoValue;
  uint64_t last_in_cgroup_ns = 0;
};

struct LastRank {
  std::string host;
  int exit_status = -1;
  uint64_t start_unix_ns = 0;
  uint64_t last_ns = 0;
  double age_s = 0;
  std::vector<Sample> resident;   // over its last seconds, where it changed; earliest first
  uint64_t shared_bytes = 0;      // of that: files and shared memory
  uint64_t bytes_per_second = 0;  // by which it rose at the end
  uint64_t unseen_bytes = 0;      // that it may have gained after its last sample
  RankLimits limits;
  SeenKills kills;
  BytesByLine held;
  std::vector<FailedAllocation> failures;
  std::optional<LastDevice> device;

  uint64_t resident_at(uint64_t time_ns) const;
};

// The result of last_memory_study.cpp.
struct LastMemory {
  std::map<int, LastRank> ranks;
  std::map<std::string, std::vector<int>> by_host;
  std::map<LineKey, Allocation> lines;
};

}  // namespace hpcdiag
