// How many bytes a call moves.
#pragma once

#include "libprobe/mpi/arguments.hpp"
#include "libprobe/mpi/site.hpp"

namespace hpcdiag::probe::mpi {

// Gives a receive whose status the job ignores `spare` in its place, to learn the true size.
void ask_for_status(const Arguments& arguments, Status& spare);

// Only after the call has succeeded: before, its datatypes may be invalid.
uint64_t payload_bytes(const Arguments& arguments, TypeSizeCache& type_size);

}  // namespace hpcdiag::probe::mpi
