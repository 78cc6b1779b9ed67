#pragma once

#include <string_view>

namespace hpcdiag {

// The bytes in "50M", "50 MiB" or "1.5GB". Throws InputError, which starts with `setting`.
double parse_size(std::string_view setting, std::string_view text);

}  // namespace hpcdiag
