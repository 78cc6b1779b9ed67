// Under --verify: where messages fall among the collectives of their communicator. One that was
// sent after a collective, and received before it, would deadlock if the collective synchronized.
#pragma once

#include "libprobe/format/container.hpp"

namespace hpcdiag::format {

struct MpiMessageOrderRecord {
  static constexpr uint16_t kKind = 177;
  static constexpr uint16_t kVersion = 1;
  uint64_t communicator;  // MpiCommunicatorRecord::identity
  // A sender had left the collective with this number before it sent this message of the envelope.
  // A receiver had at least so many messages while it had entered only so many collectives.
  uint64_t collective;
  uint64_t message;
  int32_t peer;
  int32_t tag;
  uint32_t site;
  uint32_t collective_site;  // kNoIndex for a receiver
};
static_assert(sizeof(MpiMessageOrderRecord) == 40);

}  // namespace hpcdiag::format
