#include "analyzers/gpu/lanes.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace hpcdiag::gpu {
namespace {

constexpr size_t kMostStreams = 32;
constexpr size_t kBlocksOfDevice = 4000;  // merging may leave up to twice as many

// Its `name` is still the index of an operation or a site.
using Events = std::vector<LaneBlock>;

LaneBlock event(Interval time, Interval span, uint32_t name, LaneKind kind) {
  const uint64_t length = time.shared_with(span);
  return {Interval{span.start, time.start}.length(), length, length, 1, name, kind};
}

// Neighbours merge while together they are no longer than `grain_ns`.
Events merged(const Events& events, uint64_t grain_ns) {
  Events blocks;
  uint64_t longest_ns = 0;
  for (const LaneBlock& next : events) {
    LaneBlock* last = blocks.empty() ? nullptr : &blocks.back();
    const uint64_t reach = last != nullptr ? next.start_ns + next.length_ns - last->start_ns : 0;
    if (last == nullptr ||
        (reach > grain_ns && next.start_ns >= last->start_ns + last->length_ns)) {
      blocks.push_back(next);
      longest_ns = next.length_ns;
      continue;
    }
    last->length_ns = std::max(last->length_ns, reach);
    last->covered_ns = std::min(last->covered_ns + next.covered_ns, last->length_ns);
    last->count += next.count;
    if (next.length_ns > longest_ns) {
      longest_ns = next.length_ns;
      last->name = next.name;
      last->kind = next.kind;
    }
  }
  return blocks;
}

// The finest grain, of those tried, that keeps within the budget.
Events within_budget(Events events, uint64_t span_ns, size_t budget) {
  const uint64_t coarsest = span_ns / budget + 1;
  for (const uint64_t finer : {256, 64, 16, 4, 2}) {
    if (events.size() <= budget) return events;
    events = merged(events, coarsest / finer);
  }
  return events.size() <= budget ? events : merged(events, coarsest);
}

Events host_events(const Timeline& timeline, uint32_t device, Interval span) {
  Events events;
  for (const Call& call : timeline.calls(timeline.main_thread(device), span)) {
    const bool waits = call.kind == CallKind::kSynchronize || call.kind == CallKind::kAllocation ||
                       call.copies_pageable;
    if (call.kind == CallKind::kMpi) {
      events.push_back(event(call, span, call.site, LaneKind::kMpi));
    } else if (call.kind == CallKind::kFileIo) {
      events.push_back(event(call, span, call.site, LaneKind::kFileIo));
    } else if (waits) {
      events.push_back(event(call, span, call.site, LaneKind::kWait));
    }
  }
  return events;
}

std::string stream_title(const format::GpuStreamRecord& stream) {
  return fmt::format("stream {}{}", stream.id,
                     stream.kind == format::StreamKind::kLegacyDefault ? " (default)" : "");
}

LaneKind lane_kind(const Operation& operation) {
  if (operation.is_kernel()) return LaneKind::kKernel;
  return operation.record->kind == format::WorkKind::kCopy ? LaneKind::kCopy : LaneKind::kMemset;
}

}  // namespace

GpuLanes draw_lanes(const Timeline& timeline, uint32_t device, Interval span) {
  std::map<uint32_t, Events> events;
  std::map<uint32_t, uint64_t> time_ns;
  for (const Work& work : timeline.work(device)) {
    events[work.stream].push_back(
        event(work, span, work.operation, lane_kind(timeline.operation(work))));
    time_ns[work.stream] += work.length();
  }
  std::vector<uint32_t> streams;
  streams.reserve(events.size());
  for (const auto& [stream, unused] : events) streams.push_back(stream);
  std::stable_sort(streams.begin(), streams.end(),
                   [&](uint32_t a, uint32_t b) { return time_ns[a] > time_ns[b]; });
  streams.resize(std::min(streams.size(), kMostStreams));
  std::stable_sort(streams.begin(), streams.end(), [&](uint32_t a, uint32_t b) {
    return timeline.streams()[a].id < timeline.streams()[b].id;
  });

  GpuLanes picture;
  picture.streams_left_out = events.size() - streams.size();
  std::map<std::string, uint32_t> names;
  const auto add_lane = [&](std::string title, Events all) {
    Events blocks =
        within_budget(std::move(all), span.length(), kBlocksOfDevice / (streams.size() + 1));
    for (LaneBlock& block : blocks) {
      const std::string name = block.kind >= LaneKind::kMpi ? timeline.site_name(block.name)
                                                            : timeline.operation_name(block.name);
      const auto [entry, is_new] = names.emplace(name, names.size());
      if (is_new) picture.names.push_back(name);
      block.name = entry->second;
    }
    if (!blocks.empty()) picture.lanes.push_back({std::move(title), std::move(blocks)});
  };
  add_lane("host", host_events(timeline, device, span));
  for (const uint32_t stream : streams) {
    add_lane(stream_title(timeline.streams()[stream]), std::move(events[stream]));
  }
  return picture;
}

}  // namespace hpcdiag::gpu
