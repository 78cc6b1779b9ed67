// Where memory kept growing, over all ranks.
#pragma once

#include <map>
#include <set>

#include "analyzers/studies/heap/growth.hpp"
#include "analyzers/studies/heap/memory_limit.hpp"
#include "libprobe/format/objects.hpp"

namespace hpcdiag {

using ObjectKinds = std::set<format::ObjectKind>;

// The same growth on several ranks.
struct GrowthOnRanks {
  RankSet ranks;
  uint64_t bytes = 0;
  uint64_t fastest = 0;  // bytes a minute
  uint64_t slowest = UINT64_MAX;
  ObjectKinds objects;  // of which enough piled up to account for it

  void merge(const GrowthOnRanks& other);
};

struct RisingLine {
  std::pair<uint64_t, Allocation> main;  // from the rank where it holds most
  GrowthOnRanks growth;
  uint64_t blocks = 0;
  uint64_t variance = 0;
  bool sampled = false;
  bool freed_at_end = false;
  bool makes_objects = false;
  std::set<Location> set_up_at;

  void merge(const RisingLine& other);
};

// The ranks that share a limit: those of a host or a cgroup, or one alone.
struct LimitedMemory {
  uint64_t limit_bytes = 0;
  uint64_t used_bytes = 0;
  uint64_t bytes_per_minute = 0;

  double seconds_left() const {
    return 60.0 * static_cast<double>(limit_bytes - std::min(limit_bytes, used_bytes)) /
           static_cast<double>(bytes_per_minute);
  }
};

struct RisingMemory {
  bool judged = false;         // some process ran for long enough
  bool is_serial_step = true;  // every process is a serial program of a script
  RankSet unsampled;
  std::map<Location, RisingLine> lines;
  std::map<GrowthCause, GrowthOnRanks> without_line;
  // By the name of the host or cgroup. A ulimit has none: only the first to be reached is kept.
  std::map<std::pair<MemoryLimit, std::string>, LimitedMemory> limits;

  void add(const Process& process, const Growth& growth, bool exact);
  void merge(const RisingMemory& other);
  // Sampling may have missed, on some ranks, the small blocks of the line that creates an object.
  // This moves the later lines' growth to it on those too.
  void fold_set_up_lines();
};

// The result of memory_study.cpp.
struct Memory {
  RisingMemory rising;
  MemorySummary curves;
  GrowthSummary growth;
  std::optional<HeapSummary> heap;
};

}  // namespace hpcdiag
