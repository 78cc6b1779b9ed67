// Under --verify, records format/mpi_message_order.hpp for a process's first envelopes.
#pragma once

#include "libprobe/collectors/mpi/checks/checked_call.hpp"

namespace hpcdiag::probe::mpi::message_order {

// For a call that has succeeded.
void after_call(const CheckedCall& call);

// The thread's call, with that action, has completed, cancelled or freed a request.
void request_ended(Action action, Handle request);

}  // namespace hpcdiag::probe::mpi::message_order
