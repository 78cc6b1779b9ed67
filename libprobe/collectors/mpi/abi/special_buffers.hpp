// MPI_IN_PLACE and MPI_BOTTOM, which in Fortran are the addresses of variables.
#pragma once

#include "libprobe/collectors/mpi/abi/arguments.hpp"

namespace hpcdiag::probe::mpi {

struct BufferAddress {
  Word address = 0;  // 0 for MPI_BOTTOM
  bool in_place = false;
};

// The first call from Fortran asks the loader, so hold no lock.
BufferAddress buffer_address(Arguments arguments, Position position);

// MPI_IN_PLACE in the call's language; 0 if it is unknown, or may be one of several addresses.
Word in_place_address(Arguments arguments);

// False if this MPI keeps the MPI_IN_PLACE of the call's language where the probe does not look.
bool recognizes_in_place(Arguments arguments);

}  // namespace hpcdiag::probe::mpi
