// Follows requests and handles from the call that makes them to the call that ends them, which may
// be on another thread, and keeps the counts of each origin in the capture.
#pragma once

#include "libprobe/core/handle_index.hpp"
#include "libprobe/core/locks.hpp"
#include "libprobe/core/process.hpp"
#include "libprobe/core/python.hpp"
#include "libprobe/core/region.hpp"
#include "libprobe/core/stack_policy.hpp"
#include "libprobe/format/objects.hpp"

namespace hpcdiag::probe {

class Holding;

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
    if (site.stacks.wants_stack() || (current_region | in_python_) != 0) [[unlikely]]
      return begin_in_context(site, ref, object, origin_flags);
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
  void next_step() {
    if (guess_count_ != 0 && guess_step_ != step_) [[unlikely]]
      review_guesses_now();
    ++step_;
  }

  // MPI_REQUEST_NULL, once the library is known.
  static inline uint64_t null_request = 0;

 private:
  struct Origin {
    format::OriginRecord* record;
    ObjectSite* site;
    Holding* holding;  // null outside all regions
    bool loses_requests;
  };

  static constexpr size_t kMostGuesses = 64;

  static uint64_t key_of(const ObjectRef& ref) {
    return ref.handle ^ (static_cast<uint64_t>(ref.kind) << 56);
  }

  template <class Visitor>
  bool visit_here(BiasedLock::Role role, const ObjectRef& ref, bool only_exact, Visitor& visitor) {
    const BiasedLock::Guard guard(lock_, role);
    HandleIndex::Match match = index_.find(key_of(ref), ref.variable);
    if (match.id == 0 || (only_exact && !match.exact)) return false;
    if (!match.exact && !match.alone && in_python_ != 0 && role == BiasedLock::Role::kOwner &&
        ref.kind == format::ObjectKind::kRequest) [[unlikely]] {
      match = guess_for_python(ref);
    }
    LiveObject& object = index_[match.id];
    format::OriginRecord& origin = *origins_[object.origin].record;
    if (!visitor(object, origin)) return true;
    if (match.to_review) [[unlikely]] {
      guesses_[guess_count_++] = object;
      guess_step_ = step_;
    } else if (!match.exact && !match.alone) {
      origin.flags |= format::kGuessed;
    }
    count_ended(object, 1);
    index_.erase(match.id);
    return true;
  }

  void count_ended(const LiveObject& object, int64_t count) {
    const Origin& origin = origins_[object.origin];
    add(origin.record->ended, count);
    origin.site->live -= count;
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
  uint32_t origin_in_context(ObjectSite& site);
  void begin_in_context(ObjectSite& site, ObjectRef ref, LiveObject object, uint16_t origin_flags);
  void note_shared_handle(HandleIndex::Id id);

  // In copied_handles.cpp.
  void note_variable_reuse(const ObjectRef& ref);
  void give_up(HandleIndex::Id id);
  HandleIndex::Match guess_for_python(ObjectRef ref);
  void review_guesses_now();
  void review_guesses(const void* variable, bool it_was_ended);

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
  uint32_t in_python_ = python::present() ? 1 : 0;
  uint32_t guess_count_ = 0;
  uint32_t guess_step_ = 0;
  HandleIndex index_;
  Array<Origin> origins_;
  HashMap<uint32_t> origins_by_context_;
  std::array<uint64_t, 4> shared_keys_{};
  std::array<LiveObject, kMostGuesses> guesses_;  // ended by the latest call that had to guess
};

}  // namespace hpcdiag::probe
