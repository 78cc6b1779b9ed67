// What a wrapper knows of the function that it wraps, and how the probe records each kind of
// function.
#pragma once

#include "libprobe/format/mpi_members.hpp"

namespace hpcdiag::probe::mpi {

using format::Action;
using format::BufferParameters;
using format::CallCategory;
using format::HandleParameter;
using format::is_numbered_collective;
using format::kAbsent;
using format::made_on;
using format::MpiFunction;
using format::ObjectKind;
using format::Position;

// Every MPI parameter is an integer or an address, and so travels in one register or stack slot.
// That lets one set of wrappers serve every ABI, with no mpi.h.
using Word = uintptr_t;
inline constexpr size_t kMostWords = 16;  // in a call

// The buffer whose size is recorded as the call's bytes. Its count and datatype must be valid even
// with MPI_IN_PLACE or MPI_NO_OP. The root of a gather or scatter uses its other buffer.
constexpr const BufferParameters& counted_buffer(const MpiFunction& spec) {
  const bool counts_sent = !spec.receive || spec.dest != kAbsent ||
                           spec.shape == format::Shape::kAllToOne ||
                           spec.shape == format::Shape::kNeighbors;
  return counts_sent ? spec.send : spec.receive;
}

// The parameter that is recorded as MpiThreadRecord::source.
constexpr Position source_or_root(const MpiFunction& spec) {
  return spec.category == CallCategory::kCollective ? spec.root : spec.source;
}

// Tests and nonblocking probes, and also MPI_Waitsome, whose requests may all be inactive.
constexpr bool may_find_nothing(const MpiFunction& spec) {
  return spec.flag != kAbsent || spec.outcount != kAbsent;
}

// What the call-site cache takes: functions that move data or wait for it, and whose bytes follow
// from a single count.
constexpr bool is_cacheable(const MpiFunction& spec) {
  if (spec.is_persistent() || spec.frees || (spec.makes && !spec.is_nonblocking())) return false;
  switch (spec.category) {
    case CallCategory::kPointToPoint:
      return spec.comm != kAbsent &&
             !(spec.makes && spec.dest != kAbsent && spec.source != kAbsent);
    case CallCategory::kCompletion:
      return spec.action == Action::kComplete;
    case CallCategory::kCollective:
      return spec.send.counts == kAbsent && spec.receive.counts == kAbsent;
    default:
      return spec.category == CallCategory::kOneSided;
  }
}

// Leak detection counts program steps: see OriginRecord::rises.
constexpr bool ends_program_step(const MpiFunction& spec) {
  if (spec.category == CallCategory::kCompletion) return spec.action == Action::kComplete;
  return !spec.makes && spec.category != CallCategory::kHandle;
}

struct Binding;

// The definitions that one wrapper passes its calls to. Each is null until a call has needed it.
struct NextDefinitions {
  void* from_fortran;  // that for calls made by MPI's Fortran library
  Binding* bindings;   // one for each calling module, the newest first
};

// An entry point: one of the names under which the probe exports a function.
struct Entry {
  static constexpr int kNumberBits = 12;
  const MpiFunction* spec;
  const char* symbol;
  const char* synchronous_symbol;  // of a standard send; otherwise null
  NextDefinitions* next;
  uint16_t number;
  uint8_t arity;
  Position error;    // Fortran's ierror; absent in C
  bool large;        // counts are MPI_Count
  bool descriptors;  // a buffer is passed as a Fortran 2018 descriptor
  bool profiling;    // it is a PMPI_ name
  bool cacheable;
  bool ilp64 = false;  // Fortran integers have 8 bytes; found out at run time

  constexpr bool fortran() const { return error != kAbsent; }
};

}  // namespace hpcdiag::probe::mpi
