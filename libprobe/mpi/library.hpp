// The state of the MPI library in this process, from its first call to exit.
#pragma once

#include "libprobe/mpi/arguments.hpp"

namespace hpcdiag::probe::mpi {

// Finds out which MPI this is. After it, calls are recorded if the ABI is known.
void meet_library();

inline format::MpiRecord* library_record = nullptr;  // null until then
inline format::MpiRecord& mpi_record() {
  return *library_record;
}

bool sends_are_unbuffered();

// Catches up with an MPI_Init that did not come through the probe.
void notice_initialization();

// For calls of CallCategory::kEnvironment.
void before_environment_call(Arguments arguments);
void after_environment_call(Arguments arguments);

}  // namespace hpcdiag::probe::mpi
