#include "libprobe/objects/ulimits.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libprobe/base/system.hpp"

namespace hpcdiag::probe {
namespace {

// By system call, since sanitizers intercept libc's function.
uint64_t limit_on(int resource) {
  rlimit limit{};
  syscall(SYS_prlimit64, 0, resource, nullptr, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? 0 : limit.rlim_cur;
}

}  // namespace

Sizes Sizes::parse(std::string_view text) {
  std::array<uint64_t, 6> bytes{};
  for (uint64_t& field : bytes) field = take_number(text) * getpagesize();
  return {bytes[0], bytes[1], bytes[2], bytes[5]};
}

format::Ulimits read_ulimits(const Sizes& sizes) {
  return {limit_on(RLIMIT_AS), sizes.address_space, limit_on(RLIMIT_DATA), sizes.data};
}

}  // namespace hpcdiag::probe
