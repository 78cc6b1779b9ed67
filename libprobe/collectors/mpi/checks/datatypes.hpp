// What each of the job's datatypes and operations is. None of this gives MPI a handle that may be
// invalid, so a check may ask before the call.
#pragma once

#include "libprobe/collectors/mpi/checks/checked_call.hpp"
#include "libprobe/format/mpi_types.hpp"

namespace hpcdiag::probe::mpi {

struct Datatype {
  enum class State : uint8_t {
    kUnknown,  // the probe did not see it made: it may be valid, or be no datatype at all
    kNull,
    kPredefined,
    kUncommitted,
    kCommitted,
    kFreed,  // and not made again since, as far as the probe saw
  };

  // Whether the other members are set, and MPI may be asked about it.
  bool exists() const {
    return state == State::kPredefined || state == State::kUncommitted ||
           state == State::kCommitted;
  }

  State state = State::kUnknown;
  format::NamedTypeId named = format::NamedTypeId::kUnknown;  // if it is predefined
  uint32_t site = format::kNoIndex;                           // that made it, or that freed it
  uint32_t signature_index = format::kNoIndex;                // of `signature`, in its table
  const format::MpiSignatureRecord* signature = nullptr;      // null if it is empty or unknown
  uint64_t serial = 0;  // tells apart the datatypes that have had one handle
  int64_t bytes = 0;
  int64_t extent = 0;
  int64_t true_lower_bound = 0;
  int64_t true_extent = 0;
};

namespace datatypes {

// `type` is a C handle, as Arguments::handle gives. Hold no lock of LockLevel::kTable or later.
Datatype find(Handle type);

// kUnknown for MPI_OP_NULL. Any other handle that is not predefined is taken to be the user's.
format::ReductionOp reduction_op(Handle op);

// For checks.cpp: these follow the calls that make, commit and free datatypes.
void find_predefined();
void before_free(const CheckedCall& call);
void after_call(const CheckedCall& call);

}  // namespace datatypes
}  // namespace hpcdiag::probe::mpi
