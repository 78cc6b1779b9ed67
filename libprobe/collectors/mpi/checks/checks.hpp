// Runs the checks for misuse. They see each of the job's calls that the call-site cache lacks. So a
// call with an entry there has the site, communicator, peer and datatype of one that was checked.
#pragma once

#include "libprobe/collectors/mpi/checks/checked_call.hpp"

namespace hpcdiag::probe::mpi {

// MPI has not seen the arguments yet, and any of them may be invalid.
void check_before(const CheckedCall& call);

void check_after(const CheckedCall& call, int error);

// False if a check must see each later call like this one.
bool may_go_unchecked(Arguments arguments);

}  // namespace hpcdiag::probe::mpi
