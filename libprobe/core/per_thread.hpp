#pragma once

#include <pthread.h>

#include <atomic>

#include "libprobe/core/locks.hpp"
#include "libprobe/core/storage.hpp"

namespace hpcdiag::probe {

// One T for each running thread that asks. A thread that ends leaves its T, as it is, to the next,
// so that the probe does not grow with the number of short threads. T may have `void adopted()`,
// which each new owner calls.
template <class T>
class PerThread {
 public:
  // Null when memory has run out.
  static T* get() { return current != nullptr ? current : adopt(); }
  static T* get_if_present() { return current; }

 private:
  struct Slot {
    T value;
    Slot* next = nullptr;
    std::atomic<bool> taken{true};
  };

  [[gnu::noinline]] static T* adopt() {
    const Locked locked(lock);
    Slot* slot = slots;
    if (slot == nullptr) has_key = has_key || pthread_key_create(&key, leave) == 0;
    while (slot != nullptr && slot->taken.exchange(true, std::memory_order_acquire)) {
      slot = slot->next;
    }
    if (slot == nullptr) {
      slot = create<Slot>();
      if (slot == nullptr) return nullptr;
      slot->next = slots;
      slots = slot;
    }
    if (has_key) pthread_setspecific(key, slot);
    if constexpr (requires { slot->value.adopted(); }) slot->value.adopted();
    current = &slot->value;
    return current;
  }

  static void leave(void* slot) {
    current = nullptr;
    static_cast<Slot*>(slot)->taken.store(false, std::memory_order_release);
  }

  HPCDIAG_THREAD_LOCAL static inline T* current = nullptr;
  static inline Slot* slots = nullptr;
  static inline SpinLock lock;
  static inline pthread_key_t key;
  static inline bool has_key = false;
};

}  // namespace hpcdiag::probe
