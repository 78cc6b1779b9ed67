#include <algorithm>
#include <cstring>
#include <tuple>

#include "analyzers/framework/study.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/heap/growth.hpp"
#include "analyzers/studies/heap/last_memory.hpp"
#include "libprobe/format/gpu.hpp"

namespace hpcdiag {

uint64_t LastRank::resident_at(uint64_t time_ns) const {
  if (resident.empty()) return 0;
  const auto later = std::ranges::upper_bound(resident, time_ns, {}, &Sample::time_ns);
  return later == resident.begin() ? later->value : std::prev(later)->value;
}

namespace studies {
namespace {

using format::HeldBytes;

constexpr size_t kStacksPerRank = 16;
// Longer than a launcher lets the other ranks live after one has died.
constexpr uint64_t kLastNs = 5'000'000'000;
constexpr uint64_t kNoticeableChangeDivisor = 50;
constexpr uint64_t kRateNs = 500'000'000;
constexpr uint64_t kLongestSampleGapNs = 250'000'000;

uint64_t excess(uint64_t value, uint64_t over) {
  return value - std::min(value, over);
}

void read_resident(const Process& process, LastRank& rank) {
  const std::vector<Sample> samples = process.series(format::kResidentBytes);
  if (samples.empty()) return;
  const Sample last = samples.back();
  for (const Sample& sample : samples) {
    if (last.time_ns - sample.time_ns > kLastNs) rank.resident.clear();
    const uint64_t kept = rank.resident.empty() ? 0 : rank.resident.back().value;
    const uint64_t change = excess(sample.value, kept) + excess(kept, sample.value);
    if (change > kept / kNoticeableChangeDivisor) rank.resident.push_back(sample);
  }
  const std::vector<Sample> anonymous = process.series(format::kAnonymousBytes);
  if (!anonymous.empty()) rank.shared_bytes = excess(last.value, anonymous.back().value);

  Sample earlier = samples.front();
  for (const Sample& sample : samples) {
    if (last.time_ns - sample.time_ns >= kRateNs) earlier = sample;
  }
  if (earlier.time_ns == last.time_ns) return;
  const double rate = static_cast<double>(excess(last.value, earlier.value)) /
                      to_seconds(last.time_ns - earlier.time_ns);
  const uint64_t gap_ns = last.time_ns - samples[samples.size() - 2].time_ns;
  rank.bytes_per_second = whole(rate);
  rank.unseen_bytes = whole(rate * to_seconds(std::min(gap_ns, kLongestSampleGapNs)));
}

void read_limits(const Process& process, LastRank& rank) {
  RankLimits& limits = rank.limits;
  limits.node_bytes = process.info().host_memory_bytes;
  limits.cgroup_bytes = process.info().cgroup_memory_bytes;
  const auto* record = process.record<format::MemoryLimitsRecord>(0);
  if (record == nullptr) return;
  limits.slurm_bytes = record->slurm_bytes;
  limits.cgroup = process.text(record->cgroup);
  limits.cgroup_version = record->cgroup_version;
  limits.cgroup_is_ancestor = record->cgroup_is_ancestor != 0;
  limits.in_slurm_job = record->in_slurm_job != 0;
  limits.ulimits = record->ulimits;
  rank.kills = {std::string(process.text(record->kills_file)), record->cgroup_kills,
                record->host_kills, record->cgroup_kill_seen_ns};
}

// The device of the newest stream; before there is one, the first.
std::optional<LastDevice> device_in_use(const Process& process) {
  const auto* device = process.record<format::GpuDeviceRecord>(0);
  for (const auto& stream : process.records<format::GpuStreamRecord>()) {
    if (const auto* its = process.record<format::GpuDeviceRecord>(stream.device)) device = its;
  }
  if (device == nullptr) return std::nullopt;
  LastDevice last{std::string(process.text(device->name)), device->uuid, device->memory_bytes};
  for (const auto& held : process.records<format::GpuAllocationRecord>()) {
    last.used_bytes += held.live_bytes;
  }
  return last;
}

std::vector<HeldBytes> largest_stacks(const Process& process) {
  std::vector<HeldBytes> held;
  for (const auto& site : process.records<format::HeapSiteRecord>()) {
    held.push_back({site.stack, site.mpi_site, site.live_bytes});
  }
  std::ranges::stable_sort(held, std::greater(), &HeldBytes::bytes);
  held.resize(std::min(held.size(), kStacksPerRank));
  return held;
}

uint64_t mpi_progress(const Process& process) {
  uint64_t calls = 0;
  for (const auto& thread : process.records<format::MpiThreadRecord>()) calls += thread.progress;
  return calls;
}

class LastMemoryStudy {
 public:
  void visit(const Process& process, Symbols& symbols) {
    const auto failures = process.records<format::FailedAllocationRecord>();
    const auto happened = [](const auto& failure) { return failure.time_ns != 0; };
    if (process.info().exit_status == 0 && std::ranges::none_of(failures, happened)) return;

    LastRank rank;
    rank.host = process.text(process.info().host);
    rank.exit_status = process.info().exit_status;
    rank.start_unix_ns = process.info().start_unix_ns;
    rank.last_ns = process.info().last_ns;
    rank.age_s = process.since_start_s(rank.last_ns);
    read_resident(process, rank);
    read_limits(process, rank);
    rank.held = by_line(process, symbols, largest_stacks(process));
    rank.device = device_in_use(process);
    for (const auto& failure : failures.first(std::min<size_t>(failures.size(), 2))) {
      if (happened(failure)) rank.failures.push_back(describe(process, symbols, failure));
    }
    add_rank(process.rank(), rank);
  }

  void merge(const LastMemoryStudy& other) {
    for (const auto& [number, rank] : other.memory_.ranks) add_rank(number, rank);
    for (const auto& [key, line] : other.memory_.lines) add_line(key, line);
  }

  LastMemory finish() {
    for (const auto& [number, rank] : memory_.ranks) memory_.by_host[rank.host].push_back(number);
    return std::move(memory_);
  }

 private:
  // A rank's helper processes have its number too, and start later.
  void add_rank(int number, const LastRank& rank) {
    const auto order = [](const LastRank& it) { return std::tie(it.start_unix_ns, it.host); };
    const auto [known, is_new] = memory_.ranks.try_emplace(number, rank);
    if (!is_new && order(rank) < order(known->second)) known->second = rank;
  }

  void add_line(LineKey key, const Allocation& line) {
    const auto [known, is_new] = memory_.lines.try_emplace(key, line);
    if (!is_new && line < known->second) known->second = line;
  }

  // A failed allocation has a key of its own, so that its stack is shown and not a neighbour's.
  std::optional<LineKey> line_of(const Process& process, Symbols& symbols, HeldBytes where,
                                 bool failed) {
    if (process.record<format::StackRecord>(where.stack) == nullptr) return std::nullopt;
    format::HeapSiteRecord site{};
    site.stack = where.stack;
    site.mpi_site = where.mpi_site;
    const Allocation line = describe_allocation(process, symbols, site);
    const Location& place = line.blame.site;
    const LineKey key = std::hash<std::string>()(place.path + location_text(place)) + failed;
    add_line(key, line);
    return key;
  }

  BytesByLine by_line(const Process& process, Symbols& symbols, std::span<const HeldBytes> stacks) {
    BytesByLine lines;
    for (const HeldBytes& held : stacks) {
      if (held.bytes == 0) continue;
      if (const auto key = line_of(process, symbols, held, false)) lines[*key] += held.bytes;
    }
    return lines;
  }

  FailedAllocation describe(const Process& process, Symbols& symbols,
                            const format::FailedAllocationRecord& record) {
    const char* name = record.function.data();
    return {.on_device = record.place == format::MemoryPlace::kDevice,
            .function = {name, strnlen(name, record.function.size())},
            .bytes = record.bytes,
            .line = line_of(process, symbols, {record.stack, record.mpi_site, 0}, true),
            .time_ns = record.time_ns,
            .mpi_calls_after = excess(mpi_progress(process), record.mpi_progress),
            .recovered = record.recovered != 0,
            .went_on = record.went_on != 0,
            .strict_overcommit = record.strict_overcommit != 0,
            .ulimits = record.ulimits,
            .held = by_line(process, symbols, record.held)};
  }

  LastMemory memory_;
  HPCDIAG_FIELDS(memory_)
};

}  // namespace

Study last_memory_study() {
  return define_study<&LastMemoryStudy::finish>();
}

}  // namespace studies
}  // namespace hpcdiag
