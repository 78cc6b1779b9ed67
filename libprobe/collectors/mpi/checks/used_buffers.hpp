// Which of a call's buffers MPI uses on this rank. The arguments that describe any other may hold
// anything.
#pragma once

#include "libprobe/collectors/mpi/checks/checked_call.hpp"

namespace hpcdiag::probe::mpi {

struct UsedBuffer {
  int blocks = 0;  // one, or one for each peer; 0 if the buffer is not significant
  bool may_be_in_place = false;
};

struct UsedBuffers {
  UsedBuffer send;
  UsedBuffer receive;
};

// Neither is used by a collective on a communicator that the probe does not know.
UsedBuffers used_buffers(const CheckedCall& call);

}  // namespace hpcdiag::probe::mpi
