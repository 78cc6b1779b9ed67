#include "tools/cli/launch/memory_kills.hpp"

#include "analyzers/capture/containers.hpp"
#include "analyzers/model/wording.hpp"
#include "libprobe/base/system.hpp"
#include "libprobe/format/memory_limits.hpp"

namespace hpcdiag::cli {
namespace {

uint64_t read_kills(const char* path) {
  std::array<char, 16384> buffer{};
  return format::kills_in(probe::read_file(path, buffer));
}

}  // namespace

uint64_t kills_on_this_host() {
  return read_kills(format::kHostKillsFile);
}

MemoryKills count_memory_kills(const std::string& capture) {
  MemoryKills kills{probe::host_name(), {{format::kHostKillsFile, kills_on_this_host()}}};
  for (const ProcessPlace& place : index_capture(capture).processes) {
    if (!file_name(place.path).starts_with(kills.host)) continue;
    const Process process = load_process(place);
    const auto* limits = process.record<format::MemoryLimitsRecord>(0);
    if (limits == nullptr || process.text(process.info().host) != kills.host) continue;
    const std::string path(process.text(limits->kills_file));
    if (!path.starts_with("/sys/fs/cgroup/") || kills.by_file.contains(path)) continue;
    // A batch system has removed the step's cgroup by now.
    if (const uint64_t count = read_kills(path.c_str()); count != format::kNoValue) {
      kills.by_file[path] = count;
    }
  }
  return kills;
}

}  // namespace hpcdiag::cli
