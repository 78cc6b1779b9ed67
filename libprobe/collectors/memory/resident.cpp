// Samples the size of the process.
#include "libprobe/base/storage.hpp"
#include "libprobe/base/system.hpp"
#include "libprobe/collectors/memory/limits.hpp"
#include "libprobe/process/collector.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/process/sampler.hpp"
#include "libprobe/process/watched_signals.hpp"
#include "libprobe/writer/series.hpp"

namespace hpcdiag::probe {
namespace {

void sample_memory() {
  std::array<char, 256> buffer{};
  static SampledFile statm;
  const std::string_view text = statm.read(kSizesFile, buffer);
  if (text.empty()) {
    lose(format::Evidence::kMemory);
    return;
  }
  const Sizes sizes = Sizes::parse(text);

  static std::array<Series, 4> series;
  series[0].set(format::kResidentBytes, 0, sizes.resident);
  series[1].set(format::kAnonymousBytes, 0, sizes.resident - sizes.resident_shared);
  series[2].set(format::kDataBytes, 0, sizes.data);
  series[3].set(format::kProbeBytes, 0, storage_bytes());
  memory::sample_limits(sizes);
}

// An uncaught bad_alloc aborts.
void before_fault(const CaughtSignal& caught) {
  if (caught.number == SIGABRT) memory::update_ulimits();
}

HPCDIAG_COLLECTOR kMemory{
    .file_created = memory::describe_limits, .sample = sample_memory, .fault_signal = before_fault};

}  // namespace
}  // namespace hpcdiag::probe
