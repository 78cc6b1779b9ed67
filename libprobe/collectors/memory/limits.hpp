// What limits the memory of the process, and whether the kernel has killed for it.
#pragma once

#include "libprobe/objects/ulimits.hpp"

namespace hpcdiag::probe::memory {

void describe_limits();                  // from the `file_created` hook
void sample_limits(const Sizes& sizes);  // from the `sample` hook

}  // namespace hpcdiag::probe::memory
