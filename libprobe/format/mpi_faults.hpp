// Misuse of MPI that one rank can see by itself. The probe stores the values, and a rule words
// them.
#pragma once

#include "libprobe/format/container.hpp"

namespace hpcdiag::format {

// Each has a header beside this one, with its kinds of fault and what their values mean.
enum class MpiCheck : uint16_t {
  kError,
  kArgument,
  kBufferInUse,
  kBufferMismatch,
  kOneSided,
  kCollective
};

// One kind of fault at one call site. All but `count` describes its first occurrence.
struct MpiFaultRecord {
  static constexpr uint16_t kKind = 161;
  static constexpr uint16_t kVersion = 1;
  MpiCheck check;
  uint16_t kind;
  uint32_t parameter;     // the Position of the argument at fault, or kAbsent
  uint32_t site;          // index of MpiSiteRecord: the call to blame
  uint32_t stack;         // of that call; kNoIndex where its site's must do
  uint32_t other_site;    // another call that takes part, or kNoIndex
  uint32_t other_stack;   // of that call, or of other code that takes part, such as a `free`
  uint32_t communicator;  // index of MpiCommunicatorRecord, or kNoIndex
  uint32_t reserved;
  uint64_t count;
  uint64_t first_ns;
  std::array<int64_t, 8> values;
  Span text;
};
static_assert(sizeof(MpiFaultRecord) == 120);

}  // namespace hpcdiag::format
