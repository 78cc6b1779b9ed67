// The bytes that a buffer covers, from its datatype.
#pragma once

#include "libprobe/collectors/mpi/abi/abi.hpp"
#include "libprobe/collectors/mpi/checks/blocks.hpp"
#include "libprobe/format/mpi_buffers.hpp"

namespace hpcdiag::probe::mpi {

// `address` may also be an offset in a window. The result is empty if the datatype is invalid or
// unknown, and inexact if it is too intricate. This may call MPI, so hold no lock.
Layout layout_of(Handle type, int64_t count, uint64_t address);

// The first predefined members of the struct that a datatype is made of.
struct Members {
  std::array<format::MpiMemberRecord, 16> first;
  size_t count = 0;
  bool has_addresses = false;  // the datatype has displacements in bytes, or may have
};
Members members_of(Handle type);

}  // namespace hpcdiag::probe::mpi
