// The first moment at which the probe may ask an interpreter for something, in a script that uses
// no MPI, OpenMP or CUDA: its own thread opens the script, or a module.
#pragma once

#include "libprobe/stacks/python.hpp"

namespace hpcdiag::probe::python {

inline std::atomic<void (*)()> at_first_open{nullptr};

// On the job's thread, with no lock held.
inline void file_opened() {
  if (at_first_open.load(std::memory_order_relaxed) == nullptr || !has_started()) return;
  if (void (*function)() = at_first_open.exchange(nullptr)) function();
}

}  // namespace hpcdiag::probe::python
