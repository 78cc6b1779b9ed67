// Calls that make or free a handle, once they have succeeded.
#pragma once

#include "libprobe/mpi/arguments.hpp"
#include "libprobe/mpi/thread.hpp"

namespace hpcdiag::probe::mpi {

// `bytes` is what each start of a persistent request will move.
void follow_made(const Arguments& arguments, LiveObjects& objects, Site& site, uint64_t bytes);

// `handle` is the value from before the call.
void follow_freed(const Arguments& arguments, LiveObjects& objects, Handle handle);

// MPI_Type_get_contents hands out a new handle for each derived type that it returns.
void follow_type_contents(const Arguments& arguments, LiveObjects& objects, Site& site);

}  // namespace hpcdiag::probe::mpi
