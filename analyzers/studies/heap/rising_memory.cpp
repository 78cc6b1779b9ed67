#include "analyzers/studies/heap/rising_memory.hpp"

#include <algorithm>
#include <tuple>

#include "analyzers/capture/job_step.hpp"
#include "analyzers/studies/objects/kinds.hpp"
#include "libprobe/format/memory_limits.hpp"

namespace hpcdiag {
namespace {

// The kinds of which enough piled up to account for this many bytes.
ObjectKinds rising_objects(const Process& process, Window window, double growth) {
  ObjectKinds kinds;
  for (uint32_t index = 0; index < format::kObjectKinds; ++index) {
    const auto kind = static_cast<format::ObjectKind>(index);
    const Trend live = find_trend(process.series(format::kLiveObjects, index), window);
    if (live.steady && growth <= live.growth * words_for(kind).most_bytes) kinds.insert(kind);
  }
  return kinds;
}

ObjectKinds made_by(const Process& process, std::string_view function, const ObjectKinds& kinds) {
  ObjectKinds made;
  for (const auto& origin : process.records<format::OriginRecord>()) {
    if (origin.created > origin.ended && kinds.contains(origin.kind) &&
        process.text(origin.function) == function) {
      made.insert(origin.kind);
    }
  }
  return made;
}

struct ExplainedLine {
  GrowingLine line;
  ObjectKinds objects;
  bool makes_objects = false;
};

// MPI also allocates for leaked objects in calls other than the one that made them. All of that is
// one growth, at the line that holds most.
std::vector<ExplainedLine> explain_lines(const Process& process, const Growth& growth) {
  std::vector<ExplainedLine> lines;
  std::vector<ExplainedLine> side_effects;
  for (const GrowingLine& line : growth.lines) {
    const HeapOwner& owner = line.allocation.owner;
    ObjectKinds objects;
    if (owner.kind == HeapOwner::Kind::kMpi)
      objects = rising_objects(process, growth.window, line.growth);
    if (ObjectKinds made = made_by(process, owner.function, objects); !made.empty()) {
      lines.push_back({line, std::move(made), true});
    } else {
      (objects.empty() ? lines : side_effects).push_back({line, objects});
    }
  }
  for (const ExplainedLine& side : side_effects) {
    const auto main = std::find_if(lines.begin(), lines.end(),
                                   [](const ExplainedLine& each) { return !each.objects.empty(); });
    if (main == lines.end()) {
      lines.push_back(side);
      continue;
    }
    main->line.bytes += side.line.bytes;
    main->line.blocks += side.line.blocks;
    main->line.variance += side.line.variance;
    main->line.per_second += side.line.per_second;
  }
  return lines;
}

uint64_t per_minute(double per_second) {
  return std::max<uint64_t>(whole(per_second * 60), 1);
}

GrowthOnRanks on_rank(int rank, uint64_t bytes, double per_second, ObjectKinds objects) {
  GrowthOnRanks growth{
      {}, bytes, per_minute(per_second), per_minute(per_second), std::move(objects)};
  growth.ranks.add(rank);
  return growth;
}

void add_use(RisingMemory& memory, MemoryLimit kind, const std::string& name,
             const LimitedMemory& use) {
  const bool is_shared = kind != MemoryLimit::kAddressSpace && kind != MemoryLimit::kData;
  if (use.limit_bytes == 0 || (!is_shared && use.bytes_per_minute == 0)) return;
  const auto [entry, is_new] = memory.limits.try_emplace({kind, name}, use);
  if (is_new) return;
  LimitedMemory& known = entry->second;
  if (is_shared) {
    known = {std::max(known.limit_bytes, use.limit_bytes), known.used_bytes + use.used_bytes,
             known.bytes_per_minute + use.bytes_per_minute};
  } else if (std::tuple(use.seconds_left(), use.limit_bytes) <
             std::tuple(known.seconds_left(), known.limit_bytes)) {
    known = use;
  }
}

uint64_t value_at(const std::vector<Sample>& samples, uint64_t time_ns) {
  const auto later = std::ranges::upper_bound(samples, time_ns, {}, &Sample::time_ns);
  return later == samples.begin() ? 0 : std::prev(later)->value;
}

void add_to_limits(RisingMemory& memory, const Process& process, uint64_t end_ns, uint64_t used,
                   uint64_t rate) {
  const format::ProcessRecord& info = process.info();
  const auto* record = process.record<format::MemoryLimitsRecord>(0);
  const format::MemoryLimitsRecord limits = record != nullptr ? *record : decltype(limits){};
  const std::string host(process.text(info.host));
  add_use(memory, MemoryLimit::kNode, host, {info.host_memory_bytes, used, rate});
  add_use(memory, MemoryLimit::kCgroup, host + std::string(process.text(limits.cgroup)),
          {info.cgroup_memory_bytes, used, rate});
  add_use(memory, MemoryLimit::kSlurm, host, {limits.slurm_bytes, used, rate});

  // The record is from the very end, when the program may have freed its data.
  const format::Ulimits& own = limits.ulimits;
  const uint64_t data = value_at(process.series(format::kDataBytes), end_ns);
  const uint64_t rest = own.address_space_used - std::min(own.address_space_used, own.data_used);
  add_use(memory, MemoryLimit::kAddressSpace, "", {own.address_space, data + rest, rate});
  add_use(memory, MemoryLimit::kData, "", {own.data, data, rate});
}

}  // namespace

void GrowthOnRanks::merge(const GrowthOnRanks& other) {
  ranks.merge(other.ranks);
  bytes += other.bytes;
  fastest = std::max(fastest, other.fastest);
  slowest = std::min(slowest, other.slowest);
  objects.insert(other.objects.begin(), other.objects.end());
}

void RisingLine::merge(const RisingLine& other) {
  main = std::max(main, other.main);
  growth.merge(other.growth);
  blocks += other.blocks;
  variance += other.variance;
  sampled |= other.sampled;
  freed_at_end |= other.freed_at_end;
  makes_objects |= other.makes_objects;
  set_up_at.insert(other.set_up_at.begin(), other.set_up_at.end());
}

void RisingMemory::add(const Process& process, const Growth& growth, bool exact) {
  const std::vector<Sample> anonymous = program_bytes(process, format::kAnonymousBytes);
  const bool long_enough = process.since_start_s(growth.window.last_ns) >= kShortestTrendS;
  if (anonymous.empty() && long_enough) unsampled.add(process.rank());
  judged |= growth.resident.judged;
  is_serial_step &= hpcdiag::is_serial_step(process);

  for (const auto& [line, objects, makes_objects] : explain_lines(process, growth)) {
    lines[line.allocation.blame.site].merge(
        {{line.bytes, line.allocation},
         on_rank(process.rank(), line.bytes, line.per_second, objects),
         line.blocks,
         line.variance,
         !exact,
         line.freed_at_end,
         makes_objects,
         {line.set_up_at.begin(), line.set_up_at.end()}});
  }
  const bool lacks_line = growth.rest >= GrowthCause::kUnknown;
  if (lacks_line) {
    ObjectKinds objects;
    if (growth.rest != GrowthCause::kFragmentation)
      objects = rising_objects(process, growth.window, growth.rest_bytes);
    without_line[growth.rest].merge(
        on_rank(process.rank(), whole(growth.rest_bytes), growth.rest_per_second, objects));
  }

  const bool rises = growth.resident.steady && growth.rest != GrowthCause::kFirstTouch &&
                     (lacks_line || !growth.lines.empty());
  const uint64_t end_ns = growth.window.last_ns;
  add_to_limits(*this, process, end_ns, value_at(anonymous, end_ns),
                rises ? per_minute(growth.resident.per_second) : 0);
}

void RisingMemory::merge(const RisingMemory& other) {
  judged |= other.judged;
  is_serial_step &= other.is_serial_step;
  unsampled.merge(other.unsampled);
  for (const auto& [place, line] : other.lines) lines[place].merge(line);
  for (const auto& [cause, growth] : other.without_line) without_line[cause].merge(growth);
  for (const auto& [limit, use] : other.limits) add_use(*this, limit.first, limit.second, use);
}

void RisingMemory::fold_set_up_lines() {
  const std::map<Location, RisingLine> before = lines;
  for (const auto& [place, creator] : before) {
    for (const Location& later : creator.set_up_at) {
      const auto missed = lines.extract(later);
      if (missed.empty()) continue;
      lines[place].merge(missed.mapped());
      lines[place].main = creator.main;
    }
  }
}

}  // namespace hpcdiag
