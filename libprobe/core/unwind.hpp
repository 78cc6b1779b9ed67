#pragma once

#include <span>

namespace hpcdiag::probe {

// The calling thread's return addresses, innermost first and without the probe's own.
std::span<void*> unwind(std::span<void*> buffer);

}  // namespace hpcdiag::probe
