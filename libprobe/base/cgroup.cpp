#include "libprobe/base/cgroup.hpp"

#include <cstdio>

#include "libprobe/base/system.hpp"

namespace hpcdiag::probe {
namespace {

bool lists(std::string_view controllers, std::string_view controller) {
  while (!controllers.empty()) {
    if (take_until(controllers, ',') == controller) return true;
  }
  return false;
}

}  // namespace

Cgroup::Cgroup(std::string_view controller) {
  constexpr std::string_view kMount = "/sys/fs/cgroup";
  std::array<char, 4096> buffer{};
  // Lines are "id:controllers:path"; v2's has no controllers, and yields to v1's on a hybrid host.
  for (std::string_view lines = read_file("/proc/self/cgroup", buffer); !lines.empty();) {
    std::string_view path = take_until(lines, '\n');
    take_until(path, ':');
    const std::string_view controllers = take_until(path, ':');
    if (!controllers.empty() && !lists(controllers, controller)) continue;
    v2_ = controllers.empty();
    if (path == "/") path = "";
    std::snprintf(folder_.data(), folder_.size(), "%s%s%.*s%.*s", kMount.data(), v2_ ? "" : "/",
                  static_cast<int>(controllers.size()), controllers.data(),
                  static_cast<int>(path.size()), path.data());
    root_length_ = kMount.size() + (v2_ ? 0 : 1 + controllers.size());
    if (!v2_) return;
  }
}

void Cgroup::go_up() {
  const std::string_view folder = folder_.data();
  folder_[folder.size() > root_length_ ? folder.rfind('/') : 0] = '\0';
}

std::string_view Cgroup::read(const char* file, std::span<char> buffer) const {
  std::array<char, sizeof folder_ + 64> path{};
  std::snprintf(path.data(), path.size(), "%s/%s", folder_.data(), file);
  return read_file(path.data(), buffer);
}

uint64_t Cgroup::memory_limit() const {
  std::array<char, 32> buffer{};
  std::string_view text = read(v2_ ? "memory.max" : "memory.limit_in_bytes", buffer);
  const uint64_t limit = take_number(text);
  return limit < uint64_t{1} << 62 ? limit : 0;
}

}  // namespace hpcdiag::probe
