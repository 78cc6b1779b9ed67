#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hpcdiag {

// " Did you mean 'NAME'?" for the nearest of `names`, or nothing if none is near.
std::string suggestion(std::string_view word, const std::vector<std::string>& names);

}  // namespace hpcdiag
