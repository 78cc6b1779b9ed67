// What the program's debug information says of the buffer of an MPI call.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libprobe/format/mpi_buffers.hpp"

namespace hpcdiag {
class Process;
class Symbols;
}  // namespace hpcdiag

namespace hpcdiag::declared {

// Captures store these. An enumeration or a logical is a kInteger, whose sign is left open.
enum class Kind { kInteger, kReal, kPointer, kSigned, kUnsigned };

// A number in a variable, or a row of them. Characters, unions and the like, which may hold
// anything, have none.
struct Scalar {
  std::string path;  // after the variable's name: ".position.x"
  std::string type;  // "real(kind=8)"
  Kind kind = Kind::kInteger;
  uint64_t bytes = 0;  // of each part, if it is complex
  uint64_t offset = 0;
  std::vector<std::pair<uint64_t, uint64_t>> repeats;  // stride and count, the outermost first

  bool operator==(const Scalar&) const = default;
};

struct Variable {
  std::string name;
  uint64_t bytes = 0;          // 0 if it is unknown
  uint64_t element_bytes = 0;  // the same, unless it is an array
  std::vector<Scalar> scalars;
  uint64_t offset = 0;  // of the address that was asked for
  bool in_scope = true;

  const Scalar* scalar_at(uint64_t at) const;  // null in padding, and where it may hold anything
  bool operator==(const Variable&) const = default;
};

// What the call's line passes for a buffer.
struct Argument {
  enum class Form {
    kUnread,  // there is no such source
    kAbsent,  // the line has no such call: a macro made it, or a callee as its last act
    kCast,    // to a pointer other than void's
    kOther,   // an expression that was not understood
    kNamed,
  };

  bool has_debug_information = false;
  bool is_fortran = false;
  Form form = Form::kUnread;
  std::string datatype;   // in upper case, if it is the name of one of MPI's constants
  std::string root;       // these are for kNamed: the variable that the expression starts with
  bool is_dummy = false;  // that is a parameter of the calling function
  bool is_within_root = false;  // no pointer leads from it to the buffer
  Variable element;             // one of what the expression points to
};

// These keep what they read in the capture.
Argument argument_of(const Process& process, Symbols& symbols,
                     const format::MpiBufferRecord& buffer);

// Several variables can have one place: in separate scopes, or by EQUIVALENCE or COMMON.
std::vector<Variable> variables_holding(const Process& process, Symbols& symbols,
                                        const format::MpiBufferRecord& buffer);

}  // namespace hpcdiag::declared
