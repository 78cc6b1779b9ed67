// The things that can limit a rank's memory.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hpcdiag {

// Of two equal limits, the earlier here is named.
enum class MemoryLimit { kNode, kCgroup, kSlurm, kAddressSpace, kData, kOvercommit, kDevice };

std::string_view limit_name(MemoryLimit limit);  // for a finding's evidence: "cgroup"

// "the cgroup's limit of 2.1 GB". `bytes` is 0 if it is unknown.
std::string limit_text(MemoryLimit limit, uint64_t bytes);

}  // namespace hpcdiag
