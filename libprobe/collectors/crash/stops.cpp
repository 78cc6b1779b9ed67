// The signal that told the process to stop, and who sent it.
#include <cstdio>

#include "libprobe/base/clock.hpp"
#include "libprobe/base/locks.hpp"
#include "libprobe/collectors/crash/ending.hpp"
#include "libprobe/collectors/crash/faults.hpp"
#include "libprobe/process/collector.hpp"

namespace hpcdiag::probe::crash {
namespace {

void name_sender(const siginfo_t* info, std::span<char> name) {
  std::ranges::fill(name, '\0');
  if (info == nullptr || (info->si_code != SI_USER && info->si_code != SI_QUEUE)) return;
  std::array<char, 32> path;
  std::snprintf(path.data(), path.size(), "/proc/%d/comm", info->si_pid);
  std::array<char, 32> buffer;
  std::string_view line = read_file(path.data(), buffer);
  take_until(line, '\n').copy(name.data(), name.size() - 1);
}

void record_stop(const CaughtSignal& caught) {
  if (caught.is_own) return caught.fatal ? record_fault(caught) : void();
  // Runtimes and jobs use these for messages of their own.
  if (!caught.fatal && (caught.number == SIGUSR1 || caught.number == SIGUSR2)) return;
  format::EndingRecord* record = ending_record();
  if (record == nullptr || record->stop_is_fatal != 0) return;
  // A handler that raises its signal again, as Python's does, only passes it on.
  const bool is_passed_on = caught.info != nullptr && caught.info->si_pid == getpid();
  if (record->stop_signal != caught.number || !is_passed_on) {
    record->stop_signal = caught.number;
    publish(record->stop_ns, kernel_clock_ns(CLOCK_MONOTONIC));
    on_probe_stack([&] { name_sender(caught.info, record->stop_sender); });
  }
  if (caught.fatal) publish(record->stop_is_fatal, 1);
}

HPCDIAG_COLLECTOR kStops{.stop_signal = record_stop};

}  // namespace
}  // namespace hpcdiag::probe::crash
