#include "analyzers/policy/settings_file.hpp"

#include <fmt/core.h>

#include <cstring>

#include "analyzers/capture/file.hpp"
#include "analyzers/model/input_error.hpp"

namespace hpcdiag {

std::string read_settings_file(const std::string& path, std::string_view what,
                               uint64_t most_bytes) {
  const InputFile file(path);
  if (!file.is_open()) {
    throw InputError(fmt::format("cannot read the {} '{}': {}. Check the path", what, path,
                                 std::strerror(file.error())));
  }
  if (file.size() > most_bytes) {
    throw InputError(fmt::format("'{}' is over {} MiB, the limit for a {}. Is it the right file?",
                                 path, most_bytes >> 20, what));
  }
  return file.text();
}

}  // namespace hpcdiag
