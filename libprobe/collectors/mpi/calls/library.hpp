// Tracks the MPI library's state in this process: initialization, sessions, finalization and abort.
#pragma once

#include "libprobe/collectors/mpi/abi/arguments.hpp"
#include "libprobe/collectors/mpi/abi/library_record.hpp"

namespace hpcdiag::probe::mpi {

// Detects the ABI of the MPI at the address `mpi`. If the probe knows that ABI, calls are recorded
// from then on. False if the process has used another MPI before.
bool register_library(const void* mpi);

// Catches up with an MPI_Init that did not come through the probe.
void notice_initialization();

// For calls of CallCategory::kEnvironment.
void before_environment_call(Arguments arguments);
void after_environment_call(Arguments arguments);

}  // namespace hpcdiag::probe::mpi
