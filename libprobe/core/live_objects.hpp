// Follows requests and handles from the call that makes them to the call that ends them, which may
// be on another thread, and keeps the counts of each origin in the capture.
#pragma once

#include "libprobe/core/handle_index.hpp"
#include "libprobe/core/locks.hpp"
#include "libprobe/core/process.hpp"
#include "libprobe/core/stack_policy.hpp"
#include "libprobe/format/objects.hpp"

namespace hpcdiag::probe {

// How the job refers to an object.
struct ObjectRef {
  format::ObjectKind kind;
  uint64_t handle;
  const void* variable;
  // Objects of other threads may have this handle too, so theirs are tried before a guess.
  bool maybe_shared = false;
};

// One thread's call site that makes one kind of object.
struct ObjectSite {
  format::OriginRecord* totals;  // the origin without a stack
  uint32_t origin;
  uint64_t live;
  StackPolicy stacks;
};

class LiveObjects {
 public:
  // A LiveObjects, and the sites it gives, belong to one thread at a time: keep them together in a
  // PerThread<T>. Both return null when memory has run out.
  static LiveObjects* create();
  ObjectSite* add_site(format::ObjectKind kind, format::Frame caller, format::Span function);

  // `flags` and `payload` are the maker's own; `origin_flags` are OriginFlag bits.
  void begin(ObjectSite& site, const ObjectRef& ref, uint32_t flags = 0, uint64_t payload = 0,
             uint16_t origin_flags = 0) {
    const LiveObject object{key_of(ref), ref.variable, payload, site.origin, flags};
    if (site.stacks.wants_stack()) [[unlikely]]
      return begin_with_stack(site, object, origin_flags);
    const BiasedLock::Guard guard(lock_, BiasedLock::Role::kOwner);
    insert(site, *site.totals, object, origin_flags);
  }

  // Calls `visitor(LiveObject&, OriginRecord&)` on the object, wherever it was made, and ends it if
  // that returns true. False if no live object has the handle.
  template <class Visitor>
  bool visit(const ObjectRef& ref, Visitor visitor) {
    using Role = BiasedLock::Role;
    const bool several = observe(newest)->older_ != nullptr;
    if (visit_here(Role::kOwner, ref, several && ref.maybe_shared, visitor)) [[likely]]
      return true;
    return several && visit_anywhere(ref, visitor);
  }

  bool end(const ObjectRef& ref) {
    return visit(ref,
                 [](LiveObject& /*object*/, format::OriginRecord& /*origin*/) { return true; });
  }

  // The thread has waited for communication: see OriginRecord::rises.
  void next_step() { ++step_; }

 private:
  struct Origin {
    format::OriginRecord* record;
    ObjectSite* site;
  };

  static uint64_t key_of(const ObjectRef& ref) {
    return ref.handle ^ (static_cast<uint64_t>(ref.kind) << 56);
  }

  template <class Visitor>
  bool visit_here(BiasedLock::Role role, const ObjectRef& ref, bool only_exact, Visitor& visitor) {
    // Requests tend to complete in the order they were made; handles are freed like a stack.
    const auto guess = ref.kind == format::ObjectKind::kRequest ? HandleIndex::Guess::kOldest
                                                                : HandleIndex::Guess::kNewest;
    const BiasedLock::Guard guard(lock_, role);
    const HandleIndex::Match match = index_.find(key_of(ref), ref.variable, guess);
    if (match.id == 0 || (only_exact && !match.exact)) return false;
    const Origin& origin = origins_[index_[match.id].origin];
    if (!visitor(index_[match.id], *origin.record)) return true;
    if (!match.exact && !match.alone) origin.record->flags |= format::kGuessed;
    add(origin.record->ended, 1);
    --origin.site->live;
    index_.erase(match.id);
    return true;
  }

  template <class Visitor>
  [[gnu::noinline]] bool visit_anywhere(const ObjectRef& ref, Visitor& visitor) {
    const auto elsewhere = [&](bool only_exact) {
      for (LiveObjects* other = observe(newest); other != nullptr; other = other->older_) {
        if (other != this && other->visit_here(BiasedLock::Role::kGuest, ref, only_exact, visitor))
          return true;
      }
      return false;
    };
    if (!ref.maybe_shared) return elsewhere(false);
    return elsewhere(true) || visit_here(BiasedLock::Role::kOwner, ref, false, visitor) ||
           elsewhere(false);
  }

  uint32_t add_origin(ObjectSite& site, const format::OriginRecord& record);
  uint32_t origin_with_stack(ObjectSite& site);
  void begin_with_stack(ObjectSite& site, const LiveObject& object, uint16_t origin_flags);
  void note_shared_handle(HandleIndex::Id id);

  void insert(ObjectSite& site, format::OriginRecord& origin, const LiveObject& object,
              uint16_t origin_flags) {
    const HandleIndex::Id id = index_.insert(object);
    if (id == 0) [[unlikely]]
      return lose(format::Evidence::kLifetimes);
    origin.flags |= origin_flags;
    add(origin.created, 1);
    ++site.live;
    site.stacks.created(site.live, count_rise(*site.totals, site.live));
    if (index_[index_.older_than(id)].origin != object.origin) note_shared_handle(id);
  }

  bool count_rise(format::OriginRecord& origin, uint64_t live) const {
    origin.last_step = step_;
    if (live <= origin.peak) [[likely]]
      return false;
    origin.peak = static_cast<uint32_t>(live);
    origin.rises += origin.last_rise_step == step_ ? 0 : 1;
    origin.last_rise_step = step_;
    return true;
  }

  static inline LiveObjects* newest = nullptr;
  LiveObjects* older_ = nullptr;
  BiasedLock lock_;
  uint32_t step_ = 1;
  HandleIndex index_;
  Array<Origin> origins_;
  HashMap<uint32_t> stacked_origins_;
};

}  // namespace hpcdiag::probe
