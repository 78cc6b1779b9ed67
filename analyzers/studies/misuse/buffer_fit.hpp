// Whether a call's datatype and count fit what its buffer is declared or allocated as.
#pragma once

#include "analyzers/symbols/declared/declared.hpp"
#include "analyzers/symbols/symbols.hpp"

namespace hpcdiag::misuse {

struct Misfit {
  enum class Kind { kType, kPointer, kPastEnd, kDisplaced };
  // Why it is only a warning.
  enum class Doubt {
    kNone,
    kStorageOnly,   // the program may use the variable as storage for another type
    kLaterMember,   // the first element fits
    kShortMessage,  // no message passed the end
    kUnseenMessage,
    kSection,     // it passes the end of an array section, but perhaps not of the array
    kLentMemory,  // of a window or for buffered sends, whose end may never be used
    // These do no harm to most programs, so they need --verify.
    kOtherSign,
    kAsCharacters,
  };

  Kind kind = Kind::kType;
  Doubt doubt = Doubt::kNone;
  std::string variable;  // empty if its name is unknown
  std::string declared_type;
  uint64_t declared_bytes = 0;  // of one number; past the end, from the buffer to the end
  std::string datatype;         // the predefined one that does not fit
  uint64_t datatype_bytes = 0;
  uint64_t reach = 0;  // if it is displaced, the bytes by which it is too early
  bool is_heap_block = false;
};

struct BufferFit {
  bool knows_type = false;
  bool has_debug_information = false;
  std::optional<Misfit> misfit;
};

BufferFit fit_of(const Process& process, Symbols& symbols, const format::MpiBufferRecord& buffer);

}  // namespace hpcdiag::misuse
