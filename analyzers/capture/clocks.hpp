#pragma once

#include <string>

#include "analyzers/capture/process.hpp"
#include "analyzers/model/clocks.hpp"
#include "libprobe/format/clock.hpp"

namespace hpcdiag {

// Equal for processes whose times can be compared as they are.
inline std::string clock_of(const Process& process) {
  const auto* clock = process.record<format::ClockRecord>(0);
  return std::string(process.text(process.info().host)) + '/' +
         std::to_string(clock == nullptr ? 0 : clock->identity);
}

}  // namespace hpcdiag
