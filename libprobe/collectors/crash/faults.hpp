#pragma once

#include "libprobe/process/watched_signals.hpp"

namespace hpcdiag::probe::crash {

void record_fault(const CaughtSignal& caught);

// The thread is about to end the process. If it does so from its handler of a fault, this records
// that fault as the cause, and returns true.
bool blame_handled_fault();

// A handler of the job's has taken a fault, on any thread.
bool has_handled_a_fault();

}  // namespace hpcdiag::probe::crash
