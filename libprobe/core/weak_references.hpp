#pragma once

namespace hpcdiag::probe {

// Some libraries, such as mpi4py's wheels, test a weak reference to learn whether their MPI has a
// newer function. The probe exports every function, so the loader tells them yes. This sets such
// references back to null where nothing but the probe defines the name. It is cheap unless a
// library has been loaded since the last call.
void clear_false_weak_references();

}  // namespace hpcdiag::probe
