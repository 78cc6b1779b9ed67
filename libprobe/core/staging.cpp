#include "libprobe/core/staging.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "libprobe/core/clock.hpp"
#include "libprobe/core/collector.hpp"
#include "libprobe/core/identity.hpp"
#include "libprobe/core/node_folder.hpp"
#include "libprobe/core/step.hpp"
#include "libprobe/core/system.hpp"
#include "libprobe/core/warning.hpp"
#include "libprobe/format/file_system.hpp"
#include "libprobe/format/staging.hpp"

namespace hpcdiag::probe::staging {
namespace {

constexpr uint64_t kShortestIntervalNs = 2'000'000'000;
constexpr uint64_t kLongestIntervalNs = 120'000'000'000;

NodeFolder node;
std::atomic<bool> node_in_use{false};  // by the sampler for one copy, or by exit for good
uint64_t interval_ns = kShortestIntervalNs;
uint64_t next_copy_ns = 0;

// Copies take at most 0.5% of one core, and a busy file system gets fewer.
void copy_and_pace() {
  constexpr uint64_t kPerCpuTime = 200;
  constexpr uint64_t kPerWallTime = 10;
  const uint64_t wall = clock_ns();
  const uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  node.copy_out(static_cast<uint32_t>(interval_ns / 1'000'000));
  interval_ns = std::clamp(std::max((clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu) * kPerCpuTime,
                                    (clock_ns() - wall) * kPerWallTime),
                           kShortestIntervalNs, kLongestIntervalNs);
}

void copy_when_due() {
  if (clock_ns() < next_copy_ns || node_in_use.exchange(true)) return;
  if (node.joined() && node.stand_for_copier()) copy_and_pace();
  next_copy_ns = clock_ns() + interval_ns;
  node_in_use = false;
}

HPCDIAG_COLLECTOR kStaging{.between_samples = copy_when_due};

bool wait_for_sampler() {
  constexpr int kAttempts = 3000;
  constexpr timespec kPause{0, 10'000'000};
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (!node_in_use.exchange(true)) return true;
    syscall(SYS_nanosleep, &kPause, nullptr);
  }
  return false;
}

}  // namespace

const char* begin(const char* capture) {
  const std::string_view setting = variable(format::kStagingVariable);
  const bool forced = setting == "on" || setting.starts_with('/');
  if (setting == "off" || (!forced && !format::may_be_shared(capture))) return capture;
  // What this host cannot reach it could never copy to, so the user had better hear of it now.
  if (access(capture, W_OK) != 0) return capture;
  const int error = node.join(capture, setting, host_name());
  if (error == 0) return node.path();
  warn(
      "cannot stage the record on %s (%s), so it goes straight to %s. Name a local folder with "
      "--staging",
      host_name(), std::strerror(error), capture);
  return capture;
}

void end() {
  if (!node.joined()) return;
  const int error = wait_for_sampler() ? node.leave().error : ETIMEDOUT;
  if (error == 0 || error == EBUSY) return;
  warn(
      "cannot copy this host's record to the capture (%s). It stays in %s:%s, for `hpcdiag "
      "collect`",
      std::strerror(error), host_name(), node.path());
}

}  // namespace hpcdiag::probe::staging
