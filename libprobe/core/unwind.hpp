#pragma once

#include <span>

namespace hpcdiag::probe {

// The calling thread's return addresses, innermost first and without the probe's own. It may take
// the loader's lock: call it inside the probe, with none of the probe's locks held.
std::span<void*> unwind(std::span<void*> buffer);

}  // namespace hpcdiag::probe
