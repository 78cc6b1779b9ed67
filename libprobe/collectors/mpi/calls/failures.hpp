// Describes the call that a thread is in when MPI raises an error.
#pragma once

#include "libprobe/collectors/mpi/checks/errors.hpp"

namespace hpcdiag::probe::mpi {

// Call this before the call's requests are ended. It fills in `error` from its site on.
[[gnu::cold]] void call_failed(RaisedError error);

// The job's error handler has returned, so the call will now return the error that it was given.
void expect_same_error_again();

}  // namespace hpcdiag::probe::mpi
