// Keeps this process's file off a shared file system, where a mapping is slow and other hosts do
// not see it change.
#pragma once

#include "libprobe/process/watched_signals.hpp"

namespace hpcdiag::probe::staging {

bool is_wanted(const char* capture);

// Returns the folder for this process's files: `capture`, or one on this node.
const char* begin(const char* capture);

// Copies the node's files to the capture if this is the node's last process. Call it after sealing.
void end();

// These copy the node's records while that is still possible, once the collectors have recorded a
// signal or MPI_Abort.
void after_signal(const CaughtSignal& caught, bool is_fault);
void after_abort();

}  // namespace hpcdiag::probe::staging
