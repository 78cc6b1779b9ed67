// What every check is told of a call.
#pragma once

#include "libprobe/collectors/mpi/abi/arguments.hpp"
#include "libprobe/collectors/mpi/abi/library_record.hpp"
#include "libprobe/collectors/mpi/objects/communicator.hpp"

namespace hpcdiag::probe::mpi {

class LiveObjects;

struct CheckedCall {
  Arguments arguments;
  uint32_t site;
  Communicator* communicator;      // null if it has none, or one that the probe does not know
  uintptr_t frame;                 // the caller's stack pointer
  bool readable;                   // its handles may be read: see handles_are_readable
  bool nested = false;             // a callback or a tool makes it, inside another call
  LiveObjects* objects = nullptr;  // the thread's
};

inline bool verifies() {
  return mpi_record().checks == format::MpiChecks::kVerify;
}

}  // namespace hpcdiag::probe::mpi
