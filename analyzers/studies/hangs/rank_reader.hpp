// What a rank that has not finalized waits for, and what it has sent and entered.
#pragma once

#include "analyzers/studies/hangs/snapshot.hpp"

namespace hpcdiag::hangs {

Rank read_rank(const Process& process, CallReader& calls);

}  // namespace hpcdiag::hangs
