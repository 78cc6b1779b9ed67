// A picture of a device's timeline, whose size does not follow the run's.
#pragma once

#include "analyzers/gpu/timeline.hpp"
#include "analyzers/model/gpu_summary.hpp"

namespace hpcdiag::gpu {

GpuLanes draw_lanes(const Timeline& timeline, uint32_t device, Interval span);

}  // namespace hpcdiag::gpu
