#pragma once

#include "analyzers/studies/mpi/barriers.hpp"
#include "analyzers/studies/objects/tally.hpp"

namespace hpcdiag {

// How to complete these requests, with the program's own names where its source line shows them.
std::string completion_advice(const Tally& requests, const BarrierLines& barriers);
Repair completion_repair(const Tally& requests);

}  // namespace hpcdiag
