// Whose standard sends are made synchronous.
#pragma once

namespace hpcdiag::probe::mpi {

// Under --unbuffered everybody's. Under --verify alone only the user's: a library that relies on
// buffering would hang the job, for a fault that its user cannot mend.
bool sends_synchronously(const void* caller);

}  // namespace hpcdiag::probe::mpi
