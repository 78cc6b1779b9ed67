// The kernel's counts of kills for lack of memory. A launcher may end the other ranks before they
// have read them, so `run` reads them once more after the job.
#pragma once

#include "analyzers/capture/job.hpp"

namespace hpcdiag::cli {

uint64_t kills_on_this_host();  // format::kNoValue if the kernel does not say

// Those of this host, and of the cgroups of the capture's processes that ran here.
MemoryKills count_memory_kills(const std::string& capture);

}  // namespace hpcdiag::cli
