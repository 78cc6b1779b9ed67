#pragma once

#include <cstdint>
#include <string>

namespace hpcdiag {

// One line of a source file, without its indentation. Empty if the file cannot be read, or was
// edited after `compiled_unix_s`, when its lines may have moved.
std::string source_text(const std::string& path, uint32_t line, int64_t compiled_unix_s);

}  // namespace hpcdiag
