// Searches a process's list of mappings, without allocating.
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "libprobe/base/system.hpp"

namespace hpcdiag::probe {

struct Mapping {
  uint64_t start;
  uint64_t end;
  uint64_t offset;
  std::string_view path;  // in the caller's buffer, with a zero byte after it; empty without a file
};

inline Mapping parse_mapping(std::string_view line) {
  const auto hex = [&line](char after) {
    return std::strtoull(take_until(line, after).data(), nullptr, 16);
  };
  Mapping mapping{hex('-'), hex(' '), 0, {}};
  take_until(line, ' ');
  mapping.offset = hex(' ');
  line.remove_prefix(std::min(line.find('/'), line.size()));
  mapping.path = line;
  return mapping;
}

// `maps` is such as /proc/self/maps. A line that is longer than the buffer ends the search.
template <class Predicate>
std::optional<Mapping> find_mapping(const char* maps, std::span<char> buffer, Predicate matches) {
  const File file(maps, O_RDONLY);
  for (size_t kept = 0; file;) {
    const long got = syscall(SYS_read, file.descriptor(), &buffer[0] + kept, buffer.size() - kept);
    if (got <= 0) break;
    char* line = buffer.data();
    char* const end = line + kept + got;
    for (char* last = nullptr; (last = std::find(line, end, '\n')) != end; line = last + 1) {
      *last = '\0';
      if (const Mapping mapping = parse_mapping({line, last}); matches(mapping)) return mapping;
    }
    kept = std::copy(line, end, buffer.data()) - buffer.data();
  }
  return std::nullopt;
}

}  // namespace hpcdiag::probe
