// The evidence for hangs: how long a process has been blocked in MPI, and in which calls.
#pragma once

#include "libprobe/format/mpi.hpp"

namespace hpcdiag::format {

// The current stall: a time in which no MPI call finished and the same threads waited. The sampler
// adds to it at each sample, which leaves out time that the process was suspended. MPI_Abort
// freezes it.
struct MpiStallRecord {
  static constexpr uint16_t kKind = 150;
  static constexpr uint16_t kVersion = 1;
  uint64_t progress;    // MpiThreadRecord::progress over all threads; stale if that has moved on
  uint64_t seen_ns;     // the time of the latest sample
  uint64_t stalled_ns;  // 0 without a stall
  uint64_t alone_ns;    // the end of the stall, during which no other thread could end it
};
static_assert(sizeof(MpiStallRecord) == 32);

enum class Waiting : uint32_t { kNo, kInCall, kPolling };

// A thread's state during the stall. It is a copy, because a handler of the signal that ends the
// job may call MPI_Abort and so overwrite the MpiThreadRecord.
struct MpiStalledThreadRecord {
  static constexpr uint16_t kKind = 151;
  static constexpr uint16_t kVersion = 1;
  Waiting waiting;
  uint32_t reserved;
  MpiThreadRecord thread;
};
static_assert(sizeof(MpiStalledThreadRecord) == 656);

// A persistent collective. Ranks may start these in any order, so each has a count of its own. The
// record of one that was freed is reused.
struct MpiPersistentCollectiveRecord {
  static constexpr uint16_t kKind = 152;
  static constexpr uint16_t kVersion = 1;
  uint64_t communicator;  // its identity
  uint64_t number;        // of its _init call there, which the MpiOperation of a start has too
  uint64_t starts;
  uint32_t site;  // of the _init call
  uint32_t reserved;
};
static_assert(sizeof(MpiPersistentCollectiveRecord) == 32);

}  // namespace hpcdiag::format
