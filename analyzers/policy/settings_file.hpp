#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hpcdiag {

// The text of a file that the user keeps. Throws InputError, which calls it `what`.
std::string read_settings_file(const std::string& path, std::string_view what, uint64_t most_bytes);

}  // namespace hpcdiag
