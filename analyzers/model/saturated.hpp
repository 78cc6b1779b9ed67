#pragma once

#include <limits>

namespace hpcdiag {

// A damaged capture can give a figure that no integer holds, and casting that is undefined.
template <class Unsigned>
Unsigned saturated(double figure) {
  constexpr Unsigned kMost = std::numeric_limits<Unsigned>::max();
  if (figure >= static_cast<double>(kMost)) return kMost;
  return figure > 0 ? static_cast<Unsigned>(figure) : 0;
}

}  // namespace hpcdiag
