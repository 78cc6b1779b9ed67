// The checks of buffers. Every run records where a site's first ones lie; the rest needs --verify.
#pragma once

#include "libprobe/collectors/mpi/abi/statuses.hpp"
#include "libprobe/collectors/mpi/checks/checked_call.hpp"

namespace hpcdiag::probe::mpi::buffers {

void before_call(const CheckedCall& call);
void after_call(const CheckedCall& call, int error);

// Under --verify: the thread's call, with that action, has completed, cancelled or freed a request.
void request_ended(Action action, Handle request, const void* variable, StatusView status);

}  // namespace hpcdiag::probe::mpi::buffers
