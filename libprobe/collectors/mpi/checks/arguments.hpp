// Finds invalid arguments before MPI sees them. Only the first of a call is recorded.
#pragma once

#include "libprobe/collectors/mpi/checks/checked_call.hpp"
#include "libprobe/format/mpi_log.hpp"

namespace hpcdiag::probe::mpi {

void check_arguments(const CheckedCall& call);

// For a repeat that MPI has refused, of whose arguments only the log is left.
void check_logged_arguments(const MpiFunction& spec, const format::MpiLogRecord& logged);

// These follow what later calls are checked against: handles, requests and the state of MPI.
void follow_arguments_before(const CheckedCall& call);
void follow_arguments_after(const CheckedCall& call, int error);

}  // namespace hpcdiag::probe::mpi
