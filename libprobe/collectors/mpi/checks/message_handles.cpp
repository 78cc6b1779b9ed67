#include "libprobe/collectors/mpi/checks/message_handles.hpp"

namespace hpcdiag::probe::mpi::message_handles {
namespace {

constexpr size_t kMostHandles = 65536;  // MPI reuses them, so this is how many are live at once

struct Held {
  OpenTransfer message;
  SpinLock lock{
      LockLevel::kTable};  // for a persistent request's, whose handle any thread may reuse
  // MPI may give the handle to another thread before the wrapper that ended it gets here.
  std::atomic<uint32_t> holders{0};
  std::atomic<bool> is_confused{false};
};

SpinLock handles_lock{LockLevel::kTable};
HashMap<Held*> held_by_handle;

uint64_t key_of(ObjectKind kind, Handle handle) {
  return handle ^ (static_cast<uint64_t>(kind) + 1) << 56;
}

Held* find_held(ObjectKind kind, Handle handle) {
  Held** known = held_by_handle.find(key_of(kind, handle));
  return known == nullptr ? nullptr : *known;
}

Held* find_or_add(ObjectKind kind, Handle handle) {
  if (Held* known = find_held(kind, handle)) return known;
  const LockedInCall locked(handles_lock);
  if (Held* known = find_held(kind, handle)) return known;
  Held* added = held_by_handle.size() < kMostHandles ? create<Held>() : nullptr;
  return added != nullptr && held_by_handle.insert(key_of(kind, handle), added) ? added : nullptr;
}

}  // namespace

void prepare(Handle request, const OpenTransfer& message) {
  Held* held = find_or_add(ObjectKind::kPersistentRequest, request);
  if (held == nullptr) return;
  const LockedInCall locked(held->lock);
  held->message = message;
}

bool find_prepared(Handle request, OpenTransfer& message) {
  Held* held = find_held(ObjectKind::kPersistentRequest, request);
  if (held == nullptr) {
    __atomic_fetch_add(&tally_doubts().lost, 1, __ATOMIC_RELAXED);
    return false;
  }
  const LockedInCall locked(held->lock);
  message = held->message;
  return true;
}

void hold(ObjectKind kind, Handle handle, const OpenTransfer& message) {
  Held* held = find_or_add(kind, handle);
  if (held == nullptr) return;
  const bool is_shared = held->holders++ != 0;
  held->is_confused.store(is_shared, std::memory_order_relaxed);
  if (!is_shared) held->message = message;
}

bool release(ObjectKind kind, Handle handle, OpenTransfer& message) {
  Held* held = find_held(kind, handle);
  if (held == nullptr || held->holders == 0) return false;
  message = held->message;
  const bool is_certain = !held->is_confused.load(std::memory_order_relaxed);
  return held->holders-- == 1 && is_certain;
}

}  // namespace hpcdiag::probe::mpi::message_handles
