#pragma once

#include <cstddef>

namespace hpcdiag::reports {

// Where text goes. The default is a file or a pipe, whose lines are left whole for grep.
struct Terminal {
  bool colour = false;
  size_t width = 0;  // in columns
};

}  // namespace hpcdiag::reports
