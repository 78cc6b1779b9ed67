// Words the faults of one-sided communication.
#pragma once

#include "analyzers/studies/misuse/faults.hpp"
#include "analyzers/studies/misuse/windows.hpp"

namespace hpcdiag::misuse {

// Each sets the place, and `evidence.cause`.

// Nothing if the fault is not of an epoch.
std::optional<Finding> epoch_finding(const Fault& fault);
Finding left_open_finding(const Call& opener, const Call& end, const RankSet& ranks);
Finding disagreement_finding(const Disagreement& disagreement);

// For WindowFault::kConflict. Nothing unless the target's displacement unit confirms it.
std::optional<Finding> own_conflict_finding(const Fault& fault, const Windows& windows);
Finding conflict_finding(const Conflict& conflict);

Finding window_finding(const Call& call, const RankSet& ranks, const char* cause,
                       Severity severity = Severity::kError);
// "MPI_Put to rank 1", "MPI_Win_lock of rank 1"; without a target, the function alone.
std::string call_text(const Call& call, int64_t target);

}  // namespace hpcdiag::misuse
