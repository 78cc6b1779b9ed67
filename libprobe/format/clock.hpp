// What relates one host's clock to another's.
#pragma once

#include "libprobe/format/container.hpp"

namespace hpcdiag::format {

// Processes with the same host name and the same record read the same CLOCK_MONOTONIC.
struct ClockRecord {
  static constexpr uint16_t kKind = 20;
  static constexpr uint16_t kVersion = 1;
  uint64_t identity;  // a digest of the boot id and the time namespace's offsets
};
static_assert(sizeof(ClockRecord) == 8);

// One of the job's own collectives that no rank of the world can leave before all have entered
// it. Every rank keeps the same ones.
struct MeetingRecord {
  static constexpr uint16_t kKind = 21;
  static constexpr uint16_t kVersion = 1;
  uint64_t identity;  // the same for the same call in each rank of a launch; 0 while it is written
  uint64_t left_ns;   // a moment after the call returned
  uint64_t ticks;     // at least the time from its start until then
};
static_assert(sizeof(MeetingRecord) == 24);

}  // namespace hpcdiag::format
