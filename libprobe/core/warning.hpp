#pragma once

namespace hpcdiag::probe {

// One line on the job's stderr. Only a process's first warning is printed.
[[gnu::format(printf, 1, 2)]] void warn(const char* format, ...);

}  // namespace hpcdiag::probe
