#include "libprobe/process/staging.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>

#include "libprobe/base/clock.hpp"
#include "libprobe/base/system.hpp"
#include "libprobe/base/warning.hpp"
#include "libprobe/format/file_system.hpp"
#include "libprobe/format/staging.hpp"
#include "libprobe/node/node_folder.hpp"
#include "libprobe/node/step.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/sampler.hpp"
#include "libprobe/process/watched_signals.hpp"
#include "libprobe/writer/process_record.hpp"

namespace hpcdiag::probe::staging {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;
constexpr uint64_t kShortestIntervalNs = 2 * kSecondNs;
constexpr uint64_t kLongestIntervalNs = 120 * kSecondNs;
constexpr uint64_t kLongestCopyOnSignalNs = 20 * kSecondNs;  // Slurm's SIGKILL comes after 30 s

NodeFolder node;
bool is_staged = false;
std::atomic<bool> node_in_use{false};  // by the sampler for one copy, or by exit for good
uint64_t interval_ns = kShortestIntervalNs;
uint64_t next_copy_ns = 0;

// When the latest signal came, and which one the sampler has taken up and finished with.
std::atomic<uint64_t> signalled_ns{0};
std::atomic<uint64_t> taken_ns{0};
std::atomic<uint64_t> served_ns{0};
std::atomic<bool> dying{false};  // a handler is about to let a fatal signal through

uint32_t interval_ms() {
  return static_cast<uint32_t>(interval_ns / 1'000'000);
}

// Spaces the copies so that they take at most 0.5% of one core, and a busy file system gets fewer.
void copy_and_set_interval() {
  constexpr uint64_t kPerCpuTime = 200;
  constexpr uint64_t kPerWallTime = 10;
  const uint64_t wall = clock_ns();
  const uint64_t cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  node.refresh_copy(wall, interval_ms());
  interval_ns = std::clamp(std::max((clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu) * kPerCpuTime,
                                    (clock_ns() - wall) * kPerWallTime),
                           kShortestIntervalNs, kLongestIntervalNs);
  // A job that outlives a signal may get SIGKILL next.
  if (signalled_ns != 0 && wall < signalled_ns + kLongestIntervalNs) {
    interval_ns = std::clamp(clock_ns() - wall, kShortestIntervalNs, interval_ns);
  }
}

// A launcher kills the other ranks as soon as one dies. So each waits for a copy, and then a little
// longer for the last of them to make the final one and remove the node's folder.
void copy_for_signal() {
  constexpr uint64_t kWaitForOthersNs = 300'000'000;
  const uint64_t since = signalled_ns;
  const bool fatal = dying;
  taken_ns = since;
  interval_ns = kShortestIntervalNs;
  wait_until(kLongestCopyOnSignalNs, [&] { return node.refresh_copy(since, interval_ms()); });
  if (fatal && node.leave().error == EBUSY) {
    wait_until(kWaitForOthersNs, [] { return access(node.path(), F_OK) != 0; });
  }
  served_ns = since;
}

void copy_when_due() {
  const bool signalled = signalled_ns != served_ns;
  if ((!signalled && clock_ns() < next_copy_ns) || node_in_use.exchange(true)) return;
  if (!node.joined()) {
    served_ns = taken_ns = signalled_ns.load();
  } else if (signalled) {
    copy_for_signal();
  } else if (node.stand_for_copier()) {
    copy_and_set_interval();
  }
  next_copy_ns = clock_ns() + interval_ns;
  node_in_use = false;
}

// In a signal handler. The sampler does the work, for which this thread may lack the stack.
void copy_now(bool fatal) {
  if (!is_staged) return;
  if (fatal) dying = true;
  const uint64_t now = clock_ns();
  signalled_ns = now;
  wake_sampler();
  const auto reached = [now](const std::atomic<uint64_t>& time) {
    return time >= now || is_last_sample();
  };
  // The sampler may need a lock that the interrupted code holds.
  if (!fatal && InsideProbe::active()) return;
  if (!wait_until(kSecondNs, [&] { return reached(fatal ? taken_ns : served_ns); }) &&
      !node_in_use) {
    return;
  }
  if (fatal) wait_until(kLongestCopyOnSignalNs, [&] { return reached(served_ns); });
}

HPCDIAG_COLLECTOR kStaging{.between_samples = copy_when_due};

}  // namespace

void after_signal(const CaughtSignal& caught, bool is_fault) {
  // A thread that sends a stop signal to its own process expects not to get much further.
  if (is_fault ? caught.fatal : !caught.fatal || !caught.is_own) copy_now(caught.fatal);
}

void after_abort() {
  if (is_recorded_process()) copy_now(false);
}

bool is_wanted(const char* capture) {
  const std::string_view setting = variable(format::kStagingVariable);
  const bool forced = setting == "on" || setting.starts_with('/');
  return setting != "off" && (forced || format::may_be_shared(capture));
}

const char* begin(const char* capture) {
  if (!is_wanted(capture)) return capture;
  // If this host cannot write to the capture, staging would only delay the warning.
  if (access(capture, W_OK) != 0) return capture;
  const int error = node.join(capture, variable(format::kStagingVariable), host_name());
  if (error == 0) {
    is_staged = true;
    return node.path();
  }
  warn(
      "cannot stage the record on %s (%s), so it goes straight to %s. Name a local folder with "
      "--staging",
      host_name(), error_text(error), capture);
  return capture;
}

void end() {
  // A fatal signal is waiting for its copy: let it end the process, as it would have without us.
  wait_until(kLongestCopyOnSignalNs, [] { return !dying; });
  if (!node.joined()) return;
  const bool sampler_is_done =
      wait_until(30 * kSecondNs, [] { return !node_in_use.exchange(true); });
  const int error = sampler_is_done ? node.leave().error : ETIMEDOUT;
  if (error == 0 || error == EBUSY) return;
  warn(
      "cannot copy this host's record to the capture (%s). It stays in %s:%s, for `hpcdiag "
      "collect`",
      error_text(error), host_name(), node.path());
}

}  // namespace hpcdiag::probe::staging
