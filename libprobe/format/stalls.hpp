// What the sampler sees of a process that sits in MPI.
#pragma once

#include "libprobe/format/mpi.hpp"

namespace hpcdiag::format {

// The present stall: a time in which no MPI call finished and the same threads waited. It is added
// up look by look, so time for which the process was suspended is left out. MPI_Abort freezes it.
struct MpiStallRecord {
  static constexpr uint16_t kKind = 150;
  static constexpr uint16_t kVersion = 1;
  uint64_t progress;  // MpiThreadRecord::progress over all threads; stale if that has moved on
  uint64_t seen_ns;   // the latest look
  uint64_t still_ns;  // 0 without a stall
  uint64_t alone_ns;  // the last part of it, in which no other thread could have ended it
};
static_assert(sizeof(MpiStallRecord) == 32);

enum class Waiting : uint32_t { kNo, kInCall, kPolling };

// A thread's part in the stall. It is a copy, because a handler of the signal that ends the job may
// call MPI_Abort on top of the call.
struct MpiStalledThreadRecord {
  static constexpr uint16_t kKind = 151;
  static constexpr uint16_t kVersion = 1;
  Waiting waiting;
  uint32_t reserved;
  MpiThreadRecord thread;
};
static_assert(sizeof(MpiStalledThreadRecord) == 600);

}  // namespace hpcdiag::format
