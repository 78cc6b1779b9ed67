// A launcher ends the other ranks when one has died, and Hydra does so with SIGKILL. So in a
// launcher, each rank that is still alive is marked before it gets its signal. The rank that died
// first is then the one without a mark.
#include <climits>
#include <csignal>
#include <cstdio>

#include "libprobe/base/clock.hpp"
#include "libprobe/base/mappings.hpp"
#include "libprobe/base/probe_stack.hpp"
#include "libprobe/base/statics.hpp"
#include "libprobe/format/ending.hpp"
#include "libprobe/format/launch.hpp"
#include "libprobe/loader/next.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/process.hpp"

namespace hpcdiag::probe::crash {
namespace {

HPCDIAG_NEXT(int(pid_t, int)) next_kill{{"kill"}};
HPCDIAG_NEXT(int(pid_t, int)) next_killpg{{"killpg"}};

template <class T>
bool read_at(const File& file, uint64_t offset, T& value) {
  return syscall(SYS_pread64, file.descriptor(), &value, sizeof value, offset) == sizeof value;
}

void mark(const File& file, uint64_t now_ns) {
  format::ProcessHeader header{};
  if (!read_at(file, 0, header) || header.magic != format::kMagic || header.seal != 0) return;
  format::SectionHeader section{};
  for (uint64_t at = sizeof header; at < header.length; at += section.length) {
    if (!read_at(file, at, section) || section.length == 0) return;
    if (section.kind != format::EndingRecord::kKind) continue;
    if (section.record_size != sizeof(format::EndingRecord)) return;
    at += sizeof section + offsetof(format::EndingRecord, signalled_by_launcher_ns);
    if (uint64_t earlier = 0; read_at(file, at, earlier) && earlier == 0)
      file.write_at(at, std::as_bytes(std::span(&now_ns, 1)));
    return;
  }
}

// A process that has begun to die has no mappings.
void mark_if_alive(pid_t process) {
  std::array<char, 32> maps;
  std::snprintf(maps.data(), maps.size(), "/proc/%d/maps", process);
  std::array<char, PATH_MAX + 128> buffer;
  const std::optional<Mapping> record = find_mapping(maps.data(), buffer, [](const Mapping& each) {
    return each.path.ends_with(format::kContainerSuffix);
  });
  if (record) mark(File(record->path.data(), O_RDWR), clock_ns());
}

void before_signal(pid_t target, int number) {
  if ((number != SIGKILL && number != SIGTERM) || target == 0 || recording() ||
      output_folder() == nullptr || !format::is_launcher(program_invocation_short_name)) {
    return;
  }
  on_probe_stack([target] { mark_if_alive(target < 0 ? -target : target); });
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
HPCDIAG_EXPORT int kill(pid_t target, int number) noexcept {
  before_signal(target, number);
  auto* next = next_kill.if_known();
  return next != nullptr ? next(target, number)
                         : static_cast<int>(syscall(SYS_kill, target, number));
}

HPCDIAG_EXPORT int killpg(pid_t group, int number) noexcept {
  before_signal(group, number);
  return next_killpg.get()(group, number);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace hpcdiag::probe::crash
