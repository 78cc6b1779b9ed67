// Builds type signatures: see format::MpiSignatureRecord.
#pragma once

#include "libprobe/format/mpi_types.hpp"

namespace hpcdiag::probe::mpi {

// A polynomial hash of a sequence, so that the hash of two sequences joined follows from theirs.
class SequenceHash {
 public:
  SequenceHash() = default;
  explicit SequenceHash(uint64_t symbol);

  void append(SequenceHash other, uint64_t times);
  // The same for all sequences that are repetitions of one unit.
  uint64_t of_endless_repetition() const;

 private:
  uint64_t value_ = 0;
  uint64_t power_ = 1;  // the base, raised to the length
};

// The signature of one element of a datatype: `unit`, `repeats` times.
struct Signature {
  SequenceHash unit;
  SequenceHash alike_unit;
  uint64_t repeats = 1;
  const format::MpiSignatureRecord* record = nullptr;  // null if it is empty or unknown
  uint32_t index = format::kNoIndex;
};

// Joins the members of a struct or a pair.
class SignatureBuilder {
 public:
  void append(format::NamedTypeId type, uint16_t element_bytes);
  // `count` elements, of `bytes` in all.
  void append(const Signature& member, uint64_t count, uint64_t bytes);
  Signature finish();

 private:
  void append_run(format::TypeRun run, uint64_t count);

  Signature signature_;
  format::MpiSignatureRecord record_{};
};

}  // namespace hpcdiag::probe::mpi
