// What a rank did before its present call, as far as others may be waiting because of it.
#pragma once

#include "analyzers/studies/hangs/snapshot.hpp"

namespace hpcdiag::hangs {

// Adds the recent and the persistent collectives, their roots, and Rank::one_sided. The rank must
// have its communicators, operations and waits.
void read_history(const Process& process, CallReader& calls, Rank& rank);

}  // namespace hpcdiag::hangs
