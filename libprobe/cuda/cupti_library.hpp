// CUPTI, opened at run time.
#pragma once

#include <cupti.h>

#include <array>

namespace hpcdiag::probe::cuda {

// clang-format off
#define HPCDIAG_CUPTI_FUNCTIONS(X)                                                                 \
  X(GetVersion) X(GetResultString) X(GetCallbackName) X(GetTimestamp) X(SetThreadIdType)           \
  X(Subscribe) X(Unsubscribe) X(EnableCallback)                                                    \
  X(ActivityRegisterTimestampCallback) X(ActivityRegisterCallbacks) X(ActivityEnable)              \
  X(ActivityEnableAndDump) X(ActivityFlushAll) X(ActivityGetNextRecord)                            \
  X(ActivityGetNumDroppedRecords)
// clang-format on

struct Cupti {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define HPCDIAG_MEMBER(name) decltype(&cupti##name) name;
  HPCDIAG_CUPTI_FUNCTIONS(HPCDIAG_MEMBER)
#undef HPCDIAG_MEMBER
  void* library;
  uint32_t version;
};

extern Cupti cupti;

// Words for the user.
using Reason = std::array<char, 512>;

// Fills `cupti`, once. Returns null, or why it could not.
const char* load_cupti();

const char* result_name(CUptiResult result);

}  // namespace hpcdiag::probe::cuda
