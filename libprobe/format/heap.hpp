// Allocated memory, counted by the stack that allocated it. Without `--heap` there is no
// HeapRecord and no series, samples are a megabyte apart, and only large sites have a record.
#pragma once

#include "libprobe/format/code.hpp"
#include "libprobe/format/series.hpp"

namespace hpcdiag::format {

// "exact" tracks every block; any other value samples.
inline constexpr const char* kHeapVariable = "HPCDIAG_HEAP";

// A sampled block stands for at least this many bytes.
inline constexpr uint64_t kShortestHeapInterval = 16384;

// With kUntracked the program has an allocator of its own, which a preload cannot intercept.
enum class HeapMode : uint32_t { kSampled, kExact, kUntracked };

struct HeapRecord {
  static constexpr uint16_t kKind = 300;
  static constexpr uint16_t kVersion = 1;
  HeapMode mode;
  uint32_t reserved;
};
static_assert(sizeof(HeapRecord) == 8);

// The blocks that one stack allocated, inside one region and one MPI call. A stack gets a record
// once its live bytes pass a threshold. Sampled figures are unbiased estimates.
struct HeapSiteRecord {
  static constexpr uint16_t kKind = 301;
  static constexpr uint16_t kVersion = 1;
  uint32_t stack;     // kNoIndex past the limit on stacks
  uint32_t region;    // its index plus 1; 0 outside all
  uint32_t mpi_site;  // index of MpiSiteRecord; kNoIndex outside MPI
  uint32_t reserved;
  uint64_t live_bytes;
  uint64_t live_blocks;
  uint64_t variance;  // of the estimate `live_bytes`, at most; 0 if that is exact
  uint64_t peak_bytes;
  uint64_t freed_bytes;
};
static_assert(sizeof(HeapSiteRecord) == 56);

inline constexpr Metric kHeapLiveBytes{300};
inline constexpr Metric kHeapFreedBytes{301};
// The subject is the index of a HeapSiteRecord. A site's series begins once the site is large and
// growing.
inline constexpr Metric kHeapSiteBytes{302};

}  // namespace hpcdiag::format
