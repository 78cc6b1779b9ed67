// Windows and files have members and an order of collectives, as communicators do. So each has an
// MpiCommunicatorRecord, derived from that of the communicator that it was made on. The function
// at the record's `creation_site` tells which of the three it is.
#pragma once

#include "libprobe/format/mpi_functions.hpp"

namespace hpcdiag::format {

constexpr bool has_members(ObjectKind kind) {
  return kind == ObjectKind::kCommunicator || kind == ObjectKind::kWindow ||
         kind == ObjectKind::kFile;
}

// The communicator, window or file that a call is made on, if any. One that the call frees is
// passed by address.
constexpr HandleParameter made_on(const MpiFunction& function) {
  if (function.comm != kAbsent) return {function.comm, ObjectKind::kCommunicator};
  if (function.win != kAbsent) return {function.win, ObjectKind::kWindow};
  if (function.file != kAbsent) return {function.file, ObjectKind::kFile};
  return function.frees && has_members(function.frees.kind) ? function.frees : HandleParameter{};
}

// Whether the call counts in MpiCommunicatorRecord::collectives of what it is made on.
constexpr bool is_numbered_collective(const MpiFunction& function) {
  return function.shape != Shape::kNone && !function.by_members && made_on(function);
}

}  // namespace hpcdiag::format
