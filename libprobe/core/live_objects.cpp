#include "libprobe/core/live_objects.hpp"

#include "libprobe/core/collector.hpp"
#include "libprobe/core/process.hpp"
#include "libprobe/core/series.hpp"
#include "libprobe/core/stacks.hpp"
#include "libprobe/core/table.hpp"

namespace hpcdiag::probe {
namespace {

using format::kNoIndex;
using format::OriginRecord;

constexpr auto kEvidence = format::Evidence::kLifetimes;

OriginRecord new_origin(format::ObjectKind kind, format::Frame caller, format::Span function,
                        uint32_t stack) {
  OriginRecord origin{};
  origin.kind = kind;
  origin.stack = stack;
  origin.caller = caller;
  origin.function = function;
  return origin;
}

void sample_live_counts() {
  static std::array<Series, format::kObjectKinds> series;
  std::array<uint64_t, format::kObjectKinds> live{};
  Table<OriginRecord>::for_each([&live](const OriginRecord& origin) {
    const uint64_t ended = observe(origin.ended);  // first, so that it cannot pass `created`
    live[static_cast<size_t>(origin.kind)] += observe(origin.created) - ended;
  });
  for (uint32_t kind = 0; kind < format::kObjectKinds; ++kind) {
    if (live[kind] > 0 || series[kind].started()) {
      series[kind].set(format::kLiveObjects, kind, live[kind]);
    }
  }
}

HPCDIAG_COLLECTOR kLiveCounts{.sample = sample_live_counts};

}  // namespace

LiveObjects* LiveObjects::create() {
  static SpinLock list_lock;
  auto* objects = probe::create<LiveObjects>();
  if (objects == nullptr) return nullptr;
  const Locked locked(list_lock);
  objects->older_ = newest;
  publish(newest, objects);
  return objects;
}

uint32_t LiveObjects::add_origin(ObjectSite& site, const OriginRecord& record) {
  OriginRecord* stored = Table<OriginRecord>::append(record, kEvidence).record;
  const BiasedLock::Guard guard(lock_, BiasedLock::Role::kOwner);
  return origins_.push_back({stored, &site}) ? static_cast<uint32_t>(origins_.size() - 1)
                                             : kNoIndex;
}

ObjectSite* LiveObjects::add_site(format::ObjectKind kind, format::Frame caller,
                                  format::Span function) {
  auto* site = probe::create<ObjectSite>();
  if (site == nullptr) return nullptr;
  site->live = 0;
  site->origin = add_origin(*site, new_origin(kind, caller, function, kNoIndex));
  if (site->origin == kNoIndex) return nullptr;
  site->totals = origins_[site->origin].record;
  return site;
}

uint32_t LiveObjects::origin_with_stack(ObjectSite& site) {
  const uint32_t stack = current_stack();
  if (stack == kNoIndex) return site.origin;
  const uint64_t key = (uint64_t{stack + 1} << 32) | site.origin;
  if (const uint32_t* known = stacked_origins_.find(key)) return *known;
  const OriginRecord& totals = *site.totals;
  const uint32_t origin =
      add_origin(site, new_origin(totals.kind, totals.caller, totals.function, stack));
  return origin != kNoIndex && stacked_origins_.insert(key, origin) ? origin : site.origin;
}

void LiveObjects::begin_with_stack(ObjectSite& site, const LiveObject& object,
                                   uint16_t origin_flags) {
  LiveObject traced = object;
  traced.origin = origin_with_stack(site);
  const BiasedLock::Guard guard(lock_, BiasedLock::Role::kOwner);
  OriginRecord& record = *origins_[traced.origin].record;
  insert(site, record, traced, origin_flags);
  if (&record != site.totals) count_rise(record, record.created - record.ended);
}

void LiveObjects::note_shared_handle(HandleIndex::Id id) {
  const Origin& own = origins_[index_[id].origin];
  const Origin& other = origins_[index_[index_.older_than(id)].origin];
  // An object without a stack may well come from the same caller as one with.
  const OriginRecord* unknown_caller = own.site->totals;
  if (own.site == other.site && (own.record == unknown_caller || other.record == unknown_caller)) {
    return;
  }
  own.record->flags |= format::kSharedHandle;
  other.record->flags |= format::kSharedHandle;
}

}  // namespace hpcdiag::probe
