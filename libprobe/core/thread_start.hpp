#pragma once

#include <atomic>

namespace hpcdiag::probe {

// Called on each new thread of the job, before its own routine. Null until a collector wants that.
inline std::atomic<void (*)()> thread_start_observer{nullptr};

}  // namespace hpcdiag::probe
