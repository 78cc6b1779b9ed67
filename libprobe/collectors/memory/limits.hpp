// What limits the memory of the process, and whether the kernel has killed for it.
#pragma once

#include "libprobe/objects/ulimits.hpp"

namespace hpcdiag::probe::memory {

void describe_limits();                  // from the `file_created` hook
void sample_limits(const Sizes& sizes);  // from the `sample` hook
void update_ulimits();                   // in a signal handler: the job may just have set them

}  // namespace hpcdiag::probe::memory
