// The limits on a process's memory, the kernel's counts of kills, and allocations that failed.
#pragma once

#include <string_view>

#include "libprobe/format/code.hpp"
#include "libprobe/format/series.hpp"

namespace hpcdiag::format {

// Counts the kills for lack of memory on the whole host, in any cgroup.
inline constexpr const char* kHostKillsFile = "/proc/vmstat";

// The count in that file, in v1's memory.oom_control or in v2's memory.events; else kNoValue.
constexpr uint64_t kills_in(std::string_view text) {
  constexpr std::string_view kName = "\noom_kill ";
  const size_t at = text.find(kName);
  if (at == std::string_view::npos) return kNoValue;
  text.remove_prefix(at + kName.size());
  uint64_t count = 0;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1)) {
    count = count * 10 + (text[0] - '0');
  }
  return count;
}

// In bytes. A limit is 0 if there is none.
struct Ulimits {
  uint64_t address_space;  // ulimit -v
  uint64_t address_space_used;
  uint64_t data;  // ulimit -d
  uint64_t data_used;
};

// Forked workers have none. The cgroup's limit is ProcessRecord::cgroup_memory_bytes.
struct MemoryLimitsRecord {
  static constexpr uint16_t kKind = 310;
  static constexpr uint16_t kVersion = 1;
  Span cgroup;      // the folder of the outermost group with that limit; empty without one
  Span kills_file;  // that counts the kills in the process's cgroup; empty without one
  uint8_t cgroup_version;
  uint8_t cgroup_is_ancestor;
  uint8_t in_slurm_job;
  std::array<uint8_t, 5> reserved;
  uint64_t slurm_bytes;  // that Slurm granted on this node; 0 if it did not say
  // The rest is as last sampled. A count is kNoValue if it could not be read.
  Ulimits ulimits;
  uint64_t cgroup_kills;
  uint64_t host_kills;
  uint64_t cgroup_kill_seen_ns;  // when `cgroup_kills` last rose; 0 if it never did
};
static_assert(sizeof(MemoryLimitsRecord) == 88);

enum class MemoryPlace : uint8_t { kHost, kDevice };

// The live bytes that one stack allocated.
struct HeldBytes {
  uint32_t stack;
  uint32_t mpi_site;  // kNoIndex outside MPI
  uint64_t bytes;     // 0 in an unused element
};

// The latest allocation that failed in one place, apart from those of the error handling that
// followed it. The record exists beforehand, since there may be no room for it then.
struct FailedAllocationRecord {
  static constexpr uint16_t kKind = 311;
  static constexpr uint16_t kVersion = 1;
  MemoryPlace place;
  uint8_t recovered;          // a later one succeeded, from the same stack or at least as large
  uint8_t strict_overcommit;  // vm.overcommit_memory is 2
  uint8_t went_on;            // another large one succeeded, outside MPI
  uint32_t stack;
  uint32_t mpi_site;
  std::array<char, 28> function;  // padded with zero bytes
  uint64_t time_ns;               // 0 if none has failed, or while this is rewritten
  uint64_t bytes;                 // 0 if unknown
  uint64_t mpi_progress;          // the sum of every MpiThreadRecord::progress
  Ulimits ulimits;
  std::array<HeldBytes, 8> held;  // the stacks that held most at that time, largest first
};
static_assert(sizeof(FailedAllocationRecord) == 224);

}  // namespace hpcdiag::format
