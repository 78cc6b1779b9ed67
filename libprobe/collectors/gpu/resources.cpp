#include "libprobe/collectors/gpu/resources.hpp"

#include "libprobe/objects/failed_allocations.hpp"
#include "libprobe/objects/handle_index.hpp"
#include "libprobe/objects/origins.hpp"
#include "libprobe/process/process.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::gpu {
namespace {

using format::GpuAllocationRecord;
using format::ObjectKind;

// LiveObject::flags.
enum Resource : uint32_t { kEnded, kMemory, kStream, kEvent };

struct AllocationSite {
  GpuAllocationRecord* record;
  uint64_t last_rise_step;
};

std::atomic<bool> launched{false};

class Resources {
 public:
  void begin(Resource resource, const ApiCall& call, uint32_t site) {
    end_with_their_contexts();
    end(resource, call.handle);  // a handle that comes back was freed in some way that we don't see
    if (launched.exchange(false)) next_step();
    const uint32_t origin = resource == kMemory ? site : origin_of_object(resource, call);
    if (resource != kMemory && origin == format::kNoIndex)
      return lose(format::Evidence::kLifetimes);
    // `variable` holds the context. For memory, `origin` holds the index of the site.
    const HandleIndex::Id id =
        live_.insert({key_of(resource, call.handle), call.context, call.bytes, origin, resource});
    if (id == 0) return lose(format::Evidence::kLifetimes);
    highest_id_ = std::max(highest_id_, id);
    if (resource == kMemory) {
      count_allocation(call, site);
    } else {
      origins_->count_created(origin);
    }
  }

  void end(Resource resource, uint64_t handle) {
    const auto match = live_.find(key_of(resource, handle), nullptr);
    if (match.id != 0) end(match.id);
  }

  void context_destroyed(const void* context) { dead_contexts_.push_back(context); }

 private:
  static constexpr int kResourceShift = 60;

  static uint64_t key_of(Resource resource, uint64_t handle) {
    return handle ^ (uint64_t{resource} << kResourceShift);
  }

  void next_step() {
    ++step_;
    if (origins_ != nullptr) origins_->next_step();
  }

  void count_allocation(const ApiCall& call, uint32_t site_index) {
    const uint64_t key = uint64_t{site_index} + 1;
    if (allocation_sites_.find(key) == nullptr) {
      const GpuAllocationRecord first{site_index, 0, 0, 0, 0, 0, call.end_ns, 0};
      allocation_sites_.insert(
          key, {Table<GpuAllocationRecord>::append(first, format::Evidence::kGpu).record, 0});
    }
    AllocationSite* site = allocation_sites_.find(key);
    if (site == nullptr) return lose(format::Evidence::kGpu);
    GpuAllocationRecord& record = *site->record;
    add(record.allocations, 1);
    add(record.live_bytes, call.bytes);
    if (record.live_bytes <= record.peak_bytes) return;
    record.peak_bytes = record.live_bytes;
    record.last_rise_ns = call.end_ns;
    if (site->last_rise_step != step_) ++record.rises;
    site->last_rise_step = step_;
  }

  // All calls of one function come through CUPTI, as through a library: stacks tell them apart.
  uint32_t origin_of_object(Resource resource, const ApiCall& call) {
    if (origins_ == nullptr) origins_ = create<Origins>();
    const auto key = reinterpret_cast<uintptr_t>(call.function);
    if (origins_ != nullptr && object_sites_.find(key) == nullptr) {
      const auto kind = resource == kStream ? ObjectKind::kCudaStream : ObjectKind::kCudaEvent;
      object_sites_.insert(
          key, origins_->add_site(kind, format::Frame::at(format::Frame::kUnknownModule, 0),
                                  store_text(call.function)));
    }
    ObjectSite** site = object_sites_.find(key);
    return site == nullptr || *site == nullptr ? format::kNoIndex : origins_->choose(**site);
  }

  void end(HandleIndex::Id id) {
    LiveObject& object = live_[id];
    const auto resource = static_cast<Resource>(object.flags);
    if (resource != kMemory) {
      origins_->count_ended(object.origin);
    } else if (const AllocationSite* site = allocation_sites_.find(uint64_t{object.origin} + 1)) {
      add(site->record->frees, 1);
      site->record->live_bytes -= object.payload;
    }
    object.flags = kEnded;
    live_.erase(id);
  }

  // Objects of a destroyed context count as freed only if the job makes more afterwards: a reset at
  // the end does not undo earlier leaks.
  void end_with_their_contexts() {
    for (const void* context : dead_contexts_) {
      for (HandleIndex::Id id = 1; id <= highest_id_; ++id) {
        if (live_[id].flags != kEnded && live_[id].variable == context) end(id);
      }
    }
    if (dead_contexts_.size() != 0) dead_contexts_.release();
  }

  HandleIndex live_;
  HandleIndex::Id highest_id_ = 0;
  uint64_t step_ = 1;
  HashMap<AllocationSite> allocation_sites_;
  HashMap<ObjectSite*> object_sites_;
  Origins* origins_ = nullptr;
  Array<const void*> dead_contexts_;
};

SpinLock resources_lock;
constinit Resources resources;

void find_holders(LargestHolders& holders) {
  const LockedInCall locked(resources_lock);
  Table<GpuAllocationRecord>::for_each([&holders](const GpuAllocationRecord& held) {
    if (const format::GpuSiteRecord* site = Table<format::GpuSiteRecord>::at(held.site)) {
      holders.offer({site->stack, format::kNoIndex, held.live_bytes});
    }
  });
}

constinit FailedAllocations failures(format::MemoryPlace::kDevice, find_holders);

}  // namespace

void follow_resources(const ApiCall& call, uint32_t site) {
  if (call.effect == CallEffect::kLaunch) launched.store(true, std::memory_order_relaxed);
  if (call.effect == CallEffect::kFailToAllocate) return failures.failed(call.function, call.bytes);
  if (call.handle == 0) return;
  if (call.effect == CallEffect::kAllocate || call.effect == CallEffect::kAllocateManaged) {
    failures.succeeded(call.bytes);
  }
  const LockedInCall locked(resources_lock);
  switch (call.effect) {
    case CallEffect::kAllocate:
    case CallEffect::kAllocateManaged:
      return resources.begin(kMemory, call, site);
    case CallEffect::kMakeStream:
      return resources.begin(kStream, call, site);
    case CallEffect::kMakeEvent:
      return resources.begin(kEvent, call, site);
    case CallEffect::kFree:
      return resources.end(kMemory, call.handle);
    case CallEffect::kDestroyStream:
      return resources.end(kStream, call.handle);
    case CallEffect::kDestroyEvent:
      return resources.end(kEvent, call.handle);
    default:
      return;
  }
}

void note_context_destroyed(const void* context) {
  const LockedInCall locked(resources_lock);
  resources.context_destroyed(context);
}

}  // namespace hpcdiag::probe::gpu
