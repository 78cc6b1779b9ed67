#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hpcdiag {

std::string file_ending(std::string_view path);  // in lower case, without the dot

// Empty if the file cannot be read, or was edited after `compiled_unix_s`, when its lines may have
// moved.
std::string read_source(const std::string& path, int64_t compiled_unix_s);

std::string indented_line_text(std::string_view source, uint32_t line);
std::string line_text(std::string_view source, uint32_t line);  // without its indentation

}  // namespace hpcdiag
