#pragma once

#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {

// " Did you mean 'NAME'?" for the nearest of `names`, or nothing if none is near.
std::string suggestion(std::string_view word, const Words& names);

}  // namespace hpcdiag::cli
