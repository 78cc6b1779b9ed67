// The table of the buffers of pending operations, from their start until the call that ends them.
// Any thread may end an operation. When the table is full, an entry is dropped unchecked.
#pragma once

#include "libprobe/collectors/mpi/abi/statuses.hpp"
#include "libprobe/collectors/mpi/checks/buffers/pending_buffer.hpp"

namespace hpcdiag::probe::mpi::pending_buffers {

// Any call, before and after MPI sees it.
void enter_call(const CheckedCall& call);
void leave_call(const CheckedCall& call, int error);

// Between those: compares one of the call's buffers with the pending ones, and keeps it if the
// operation outlasts the call.
void add(const CheckedCall& call, PendingBuffer& buffer);

// A wait, test, MPI_Request_get_status, MPI_Cancel or MPI_Request_free that ended a request.
struct Ending {
  Action action;
  Handle request;
  const void* variable;
  StatusView status;
  uint32_t site;
  uintptr_t frame;
};
void end_request(const Ending& ending);

// This runs inside `free`.
void block_freed(uintptr_t address);

}  // namespace hpcdiag::probe::mpi::pending_buffers
