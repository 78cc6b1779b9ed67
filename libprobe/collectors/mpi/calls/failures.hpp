// Describes the call that a thread is in when MPI raises an error.
#pragma once

#include "libprobe/collectors/mpi/checks/errors.hpp"

namespace hpcdiag::probe::mpi {

// Call this before the call's requests are ended. It fills in `error` from its site on.
[[gnu::cold]] void call_failed(RaisedError error);

}  // namespace hpcdiag::probe::mpi
