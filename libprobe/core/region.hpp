// What the collectors of regions and of MPI calls tell each other about the calling thread.
#pragma once

#include "libprobe/core/system.hpp"

namespace hpcdiag::probe {

// The index of the innermost open region plus 1; 0 outside any.
HPCDIAG_THREAD_LOCAL inline uint32_t current_region = 0;

// The time of the thread's finished MPI calls so far.
HPCDIAG_THREAD_LOCAL inline uint64_t thread_mpi_ticks = 0;

}  // namespace hpcdiag::probe
