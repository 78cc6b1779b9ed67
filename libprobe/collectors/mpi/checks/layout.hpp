// The bytes that a buffer covers, from its datatype.
#pragma once

#include "libprobe/collectors/mpi/abi/abi.hpp"
#include "libprobe/collectors/mpi/checks/blocks.hpp"

namespace hpcdiag::probe::mpi {

// `address` may also be an offset in a window. The result is empty if the datatype is invalid or
// unknown, and inexact if it is too intricate. This may call MPI, so hold no lock.
Layout layout_of(Handle type, int64_t count, uint64_t address);

}  // namespace hpcdiag::probe::mpi
