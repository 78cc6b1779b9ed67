// Slow path of the allocator wrappers: records sampled blocks, and allocations that fail.
#pragma once

#include "libprobe/base/probe_stack.hpp"
#include "libprobe/collectors/heap/blocks.hpp"
#include "libprobe/collectors/heap/sampling.hpp"
#include "libprobe/process/process.hpp"

namespace hpcdiag::probe::heap {

[[gnu::visibility("hidden")]] extern bool can_track;

// Under --verify: other collectors are told of every block, so none may take the fast path.
[[gnu::visibility("hidden")]] extern bool reports_blocks;

[[gnu::always_inline]] inline bool begins_unnoticed(size_t size) {
  return !reports_blocks && is_unsampled(size);
}

[[gnu::always_inline]] inline bool ends_unnoticed(const void* address) {
  return !reports_blocks && !may_be_tracked(address);
}

inline bool tracks_blocks() {
  return recording() && can_track;
}

// After the allocator has returned. `frame` is the wrapper's.
void begin_block(const void* address, size_t size, const uintptr_t* frame);

// After the allocator has returned no block.
[[gnu::cold]] void note_failure(const char* function, size_t size);

// Before the allocator is called, since another thread may get the address at once.
Block end_block(const void* address);

// Undoes end_block, for a realloc that failed.
void restore_block(const void* address, Block block);

void begin_mapping(const void* address, size_t bytes);
bool end_mappings(const void* address, size_t bytes);  // true if any of the range was tracked

template <class Function, class... Arguments>
[[gnu::noinline]] void* allocate_and_track(const char* name, size_t size, Function allocate,
                                           Arguments... arguments) {
  // A tail call: LeakSanitizer recognizes the loader's blocks by who called malloc.
  if (!tracks_blocks()) return allocate(arguments...);
  void* address = allocate(arguments...);
  address == nullptr ? note_failure(name, size) : begin_block(address, size, own_frame());
  return address;
}

// Where nothing is tracked, as under a sanitizer, every call goes to allocate_and_track.
template <class Function, class... Arguments>
[[gnu::always_inline]] inline void* track_allocation(const char* name, size_t size,
                                                     Function allocate, Arguments... arguments) {
  if (!begins_unnoticed(size)) [[unlikely]]
    return allocate_and_track(name, size, allocate, arguments...);
  void* address = allocate(arguments...);
  if (address != nullptr) [[likely]]
    return address;
  note_failure(name, size);
  return nullptr;
}

}  // namespace hpcdiag::probe::heap
