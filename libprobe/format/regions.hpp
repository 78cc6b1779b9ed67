// The parts of its code that a job has named, and what they keep from one pass to the next.
#pragma once

#include "libprobe/format/code.hpp"

namespace hpcdiag::format {

// Other records refer to a region by its index plus 1, and 0 is outside all.
inline constexpr uint32_t kNoRegion = 0;
inline constexpr uint32_t kMaxRegions = 1024;
inline constexpr uint32_t kMaxRegionDepth = 32;
inline constexpr size_t kMaxRegionName = 255;

// One name inside one parent, over all threads. Times include the regions inside it.
struct RegionRecord {
  static constexpr uint16_t kKind = 350;
  static constexpr uint16_t kVersion = 1;
  Span name;
  uint32_t parent;  // comes earlier in the table
  uint32_t stack;   // of its first begin
  uint64_t begun;
  uint64_t ended;
  uint64_t abandoned;   // of the ended: passes that only the end of an outer region closed
  uint64_t ticks;       // of the ended passes
  uint64_t mpi_ticks;   // likewise
  uint64_t io_ticks;    // likewise
  uint64_t open_ticks;  // the sum of the clock readings at which the open passes began
  uint64_t live_bytes;  // under --heap: allocated here, not in a region inside, and not released
};
static_assert(sizeof(RegionRecord) == 80);

// Ends of a name that was not open on their thread.
struct StrayEndRecord {
  static constexpr uint16_t kKind = 351;
  static constexpr uint16_t kVersion = 1;
  Span name;
  uint32_t open_region;  // at the first
  uint32_t stack;        // likewise
  uint64_t count;
};
static_assert(sizeof(StrayEndRecord) == 24);

struct Level {
  uint64_t highest;  // the most that was held at the end of a pass
  uint64_t rises;    // the passes that raised it
};

// What one place in a region holds as its passes end: the objects of an OriginRecord, or the bytes
// that one stack allocated. Only places that rose several times have a record.
struct RetentionRecord {
  static constexpr uint16_t kKind = 352;
  static constexpr uint16_t kVersion = 1;
  uint32_t region;
  uint32_t origin;    // kNoIndex for bytes
  uint32_t stack;     // for bytes
  uint32_t mpi_site;  // for bytes; kNoIndex outside MPI
  uint64_t live_bytes;
  Level level;
  Level earlier;            // as it was before the pass std::bit_floor(last_rise_pass) / 2
  uint64_t last_rise_pass;  // passes count from 1
  uint64_t longest_gap;     // between two rises, in passes
};
static_assert(sizeof(RetentionRecord) == 72);

}  // namespace hpcdiag::format
