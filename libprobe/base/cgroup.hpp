#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace hpcdiag::probe {

// The control group that rules this process for one controller, in cgroup v1 or v2. A limit on any
// ancestor applies too: `for (Cgroup group("cpu"); group.exists(); group.go_up())`.
class Cgroup {
 public:
  explicit Cgroup(std::string_view controller);

  bool exists() const { return folder_[0] != '\0'; }
  bool is_v2() const { return v2_; }
  const char* folder() const { return folder_.data(); }
  void go_up();

  // Empty if the group has no such file.
  std::string_view read(const char* file, std::span<char> buffer) const;

  // Of this group alone, for the controller "memory"; 0 without one.
  uint64_t memory_limit() const;

 private:
  std::array<char, 1024> folder_{};
  size_t root_length_ = 0;
  bool v2_ = false;
};

}  // namespace hpcdiag::probe
