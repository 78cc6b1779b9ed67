// MPI's predefined datatypes and operations, and the type signatures that are made of them.
#pragma once

#include <string_view>

#include "libprobe/format/container.hpp"

namespace hpcdiag::format {

// The groups by which the standard says which reductions a datatype takes (MPI 4.1, 6.9.2).
enum class TypeGroup : uint8_t {
  kUnknown,
  kCharacter,
  kSigned,  // a C integer, as is the next
  kUnsigned,
  kFortranInteger,
  kMultiLanguage,  // MPI_AINT, MPI_OFFSET and MPI_COUNT
  kFloating,
  kComplex,
  kLogical,
  kByte,
  kPacked,
  kPair,  // for MPI_MINLOC and MPI_MAXLOC
};

struct NamedType {
  std::string_view name;
  TypeGroup group;
  std::string_view first = {};  // the members of a pair
  std::string_view second = {};
};

// Captures store an index in this table, so it only grows at the end.
inline constexpr auto kNamedTypes = std::to_array<NamedType>({
    {"an unknown datatype", TypeGroup::kUnknown},
    {"MPI_BYTE", TypeGroup::kByte},
    {"MPI_PACKED", TypeGroup::kPacked},
    {"MPI_CHAR", TypeGroup::kCharacter},
    {"MPI_WCHAR", TypeGroup::kCharacter},
    {"MPI_CHARACTER", TypeGroup::kCharacter},
    {"MPI_SIGNED_CHAR", TypeGroup::kSigned},
    {"MPI_SHORT", TypeGroup::kSigned},
    {"MPI_INT", TypeGroup::kSigned},
    {"MPI_LONG", TypeGroup::kSigned},
    {"MPI_LONG_LONG_INT", TypeGroup::kSigned},
    {"MPI_INT8_T", TypeGroup::kSigned},
    {"MPI_INT16_T", TypeGroup::kSigned},
    {"MPI_INT32_T", TypeGroup::kSigned},
    {"MPI_INT64_T", TypeGroup::kSigned},
    {"MPI_UNSIGNED_CHAR", TypeGroup::kUnsigned},
    {"MPI_UNSIGNED_SHORT", TypeGroup::kUnsigned},
    {"MPI_UNSIGNED", TypeGroup::kUnsigned},
    {"MPI_UNSIGNED_LONG", TypeGroup::kUnsigned},
    {"MPI_UNSIGNED_LONG_LONG", TypeGroup::kUnsigned},
    {"MPI_UINT8_T", TypeGroup::kUnsigned},
    {"MPI_UINT16_T", TypeGroup::kUnsigned},
    {"MPI_UINT32_T", TypeGroup::kUnsigned},
    {"MPI_UINT64_T", TypeGroup::kUnsigned},
    {"MPI_INTEGER", TypeGroup::kFortranInteger},
    {"MPI_INTEGER1", TypeGroup::kFortranInteger},
    {"MPI_INTEGER2", TypeGroup::kFortranInteger},
    {"MPI_INTEGER4", TypeGroup::kFortranInteger},
    {"MPI_INTEGER8", TypeGroup::kFortranInteger},
    {"MPI_INTEGER16", TypeGroup::kFortranInteger},
    {"MPI_AINT", TypeGroup::kMultiLanguage},
    {"MPI_OFFSET", TypeGroup::kMultiLanguage},
    {"MPI_COUNT", TypeGroup::kMultiLanguage},
    {"MPI_FLOAT", TypeGroup::kFloating},
    {"MPI_DOUBLE", TypeGroup::kFloating},
    {"MPI_LONG_DOUBLE", TypeGroup::kFloating},
    {"MPI_REAL", TypeGroup::kFloating},
    {"MPI_DOUBLE_PRECISION", TypeGroup::kFloating},
    {"MPI_REAL2", TypeGroup::kFloating},
    {"MPI_REAL4", TypeGroup::kFloating},
    {"MPI_REAL8", TypeGroup::kFloating},
    {"MPI_REAL16", TypeGroup::kFloating},
    {"MPI_C_COMPLEX", TypeGroup::kComplex},
    {"MPI_C_DOUBLE_COMPLEX", TypeGroup::kComplex},
    {"MPI_C_LONG_DOUBLE_COMPLEX", TypeGroup::kComplex},
    {"MPI_CXX_FLOAT_COMPLEX", TypeGroup::kComplex},
    {"MPI_CXX_DOUBLE_COMPLEX", TypeGroup::kComplex},
    {"MPI_CXX_LONG_DOUBLE_COMPLEX", TypeGroup::kComplex},
    {"MPI_COMPLEX", TypeGroup::kComplex},
    {"MPI_DOUBLE_COMPLEX", TypeGroup::kComplex},
    {"MPI_COMPLEX8", TypeGroup::kComplex},
    {"MPI_COMPLEX16", TypeGroup::kComplex},
    {"MPI_COMPLEX32", TypeGroup::kComplex},
    {"MPI_C_BOOL", TypeGroup::kLogical},
    {"MPI_CXX_BOOL", TypeGroup::kLogical},
    {"MPI_LOGICAL", TypeGroup::kLogical},
    {"MPI_LOGICAL1", TypeGroup::kLogical},
    {"MPI_LOGICAL2", TypeGroup::kLogical},
    {"MPI_LOGICAL4", TypeGroup::kLogical},
    {"MPI_LOGICAL8", TypeGroup::kLogical},
    {"MPI_FLOAT_INT", TypeGroup::kPair, "MPI_FLOAT", "MPI_INT"},
    {"MPI_DOUBLE_INT", TypeGroup::kPair, "MPI_DOUBLE", "MPI_INT"},
    {"MPI_LONG_INT", TypeGroup::kPair, "MPI_LONG", "MPI_INT"},
    {"MPI_SHORT_INT", TypeGroup::kPair, "MPI_SHORT", "MPI_INT"},
    {"MPI_2INT", TypeGroup::kPair, "MPI_INT", "MPI_INT"},
    {"MPI_LONG_DOUBLE_INT", TypeGroup::kPair, "MPI_LONG_DOUBLE", "MPI_INT"},
    {"MPI_2REAL", TypeGroup::kPair, "MPI_REAL", "MPI_REAL"},
    {"MPI_2DOUBLE_PRECISION", TypeGroup::kPair, "MPI_DOUBLE_PRECISION", "MPI_DOUBLE_PRECISION"},
    {"MPI_2INTEGER", TypeGroup::kPair, "MPI_INTEGER", "MPI_INTEGER"},
});

enum class NamedTypeId : uint16_t { kUnknown, kByte, kPacked };

constexpr const NamedType& named_type(NamedTypeId id) {
  const auto index = static_cast<size_t>(id);
  return kNamedTypes[index < kNamedTypes.size() ? index : 0];
}

// Captures store these too.
enum class ReductionOp : uint8_t {
  kUnknown,  // also for a call that has none
  kMax,
  kMin,
  kSum,
  kProd,
  kLand,
  kBand,
  kLor,
  kBor,
  kLxor,
  kBxor,
  kMinloc,
  kMaxloc,
  kReplace,
  kNoOp,
  kUserDefined,
};

constexpr std::string_view op_name(ReductionOp op) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"an unknown operation", "MPI_MAX", "MPI_MIN", "MPI_SUM", "MPI_PROD", "MPI_LAND", "MPI_BAND",
       "MPI_LOR", "MPI_BOR", "MPI_LXOR", "MPI_BXOR", "MPI_MINLOC", "MPI_MAXLOC", "MPI_REPLACE",
       "MPI_NO_OP", "a user-defined operation"});
  const auto index = static_cast<size_t>(op);
  return kNames[index < kNames.size() ? index : 0];
}

// Consecutive elements of one predefined type in a signature.
struct TypeRun {
  uint32_t count;
  NamedTypeId type;
  uint16_t element_bytes;
};

// A type signature, apart from how often it repeats: N of MPI_INT, a vector of them and MPI_2INT
// share a record. Two buffers have one signature if their identities and their bytes are equal.
struct MpiSignatureRecord {
  static constexpr uint16_t kKind = 160;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint32_t kMaxRuns = 14;
  enum Flag : uint32_t {
    kHasRawBytes = 1,  // some of it is MPI_BYTE or MPI_PACKED
    kHasUnknown = 2,   // some of it is a datatype that the probe does not know
    kRunsAreCut = 4,   // `runs` is only its beginning
  };
  // The same in every process. `alike` ignores the names of elements that are laid out alike: it
  // is the same for MPI_DOUBLE and MPI_REAL8, and for MPI_LONG and MPI_UINT64_T.
  uint64_t identity;
  uint64_t alike;
  uint32_t flags;
  uint32_t run_count;
  std::array<TypeRun, kMaxRuns> runs;  // with one run, its count is 1
};
static_assert(sizeof(MpiSignatureRecord) == 136);

}  // namespace hpcdiag::format
