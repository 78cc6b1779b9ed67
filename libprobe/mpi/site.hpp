// One thread's totals for one MPI function at one return address.
#pragma once

#include "libprobe/core/live_objects.hpp"
#include "libprobe/mpi/abi.hpp"

namespace hpcdiag::probe::mpi {

// Remembers the size of the datatype that a site used last.
class TypeSizeCache {
 public:
  uint64_t bytes(Handle type) {
    const uint32_t frees = types_freed.load(std::memory_order_relaxed);
    return type == type_ && frees == frees_ ? bytes_ : refill(type, frees);
  }

  // Its handle may come back as another type.
  static void type_was_freed() { types_freed.fetch_add(1, std::memory_order_relaxed); }

 private:
  uint64_t refill(Handle type, uint32_t frees);

  static inline std::atomic<uint32_t> types_freed{0};
  Handle type_ = 0;
  uint64_t bytes_ = 0;
  uint32_t frees_ = 0;
};

class Site {
 public:
  // `caller` is null for the totals that take over when there are too many sites. Null when memory
  // has run out.
  static Site* create(const CallSpec& spec, const void* caller, uint32_t thread, bool nested);

  // The MPI library calling itself: not the job's doing, and not in the capture.
  bool internal() const { return internal_; }
  uint32_t index() const { return index_; }

  void count_call(uint64_t bytes, uint64_t ticks) {
    const uint32_t size_class = format::size_class(bytes);
    if (calls_ == nullptr || calls_->size_class != size_class) [[unlikely]] {
      if (!select_class(size_class)) return;
    }
    add(calls_->count, 1);
    add(calls_->bytes, bytes);
    add(calls_->ticks, ticks);
    if (ticks < calls_->shortest_ticks) calls_->shortest_ticks = ticks;
    if (ticks > calls_->longest_ticks) calls_->longest_ticks = ticks;
  }

  void begin_object(LiveObjects& objects, const ObjectRef& ref, uint32_t flags, uint64_t payload);

  TypeSizeCache type_size;

 private:
  struct SizeClass {
    format::MpiCallsRecord* calls;
    SizeClass* next;
  };

  bool select_class(uint32_t size_class);

  format::MpiCallsRecord* calls_ = nullptr;
  std::array<ObjectSite*, 2> made_{};  // requests, and the one other kind that a call can make
  uint32_t index_ = format::kNoIndex;
  bool internal_ = false;
  SizeClass* classes_ = nullptr;
  format::Frame caller_{};
  format::Span function_{};
};

// LiveObject::flags of requests.
enum RequestFlag : uint32_t {
  kUnsettledReceive = 1,  // may still write to its buffer
  kStarted = 2,           // one start of a persistent request
};

}  // namespace hpcdiag::probe::mpi
