#pragma once

#include <atomic>
#include <cstdint>

#include "libprobe/core/system.hpp"

namespace hpcdiag::probe {

// Stores to memory that the sampler, or a reader of the mapped file, may load at any moment.
template <class T>
void publish(T& field, std::type_identity_t<T> value) {
  __atomic_store(&field, &value, __ATOMIC_RELEASE);
}

template <class T>
T observe(const T& field) {
  T value;
  __atomic_load(&field, &value, __ATOMIC_ACQUIRE);
  return value;
}

// For a counter with one writer at a time: no atomic instruction.
template <class T>
void add(T& counter, std::type_identity_t<T> amount) {
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
  // Compilers make three instructions of the portable form.
  if constexpr (sizeof(T) == sizeof(uint64_t)) {
    asm("addq %1, %0" : "+m"(counter) : "er"(amount) : "cc");
    return;
  }
#endif
  __atomic_store_n(&counter, counter + amount, __ATOMIC_RELAXED);
}

class SpinLock {
 public:
  void lock();
  void unlock() { holder_.store(0, std::memory_order_release); }

  // Frees every lock in a forked child, where the threads that held them do not exist.
  static void forget_holders();

 private:
  std::atomic<uint32_t> holder_{0};  // the fork generation in which it was taken
};

// Holds a lock for a slow path.
class Locked {
 public:
  explicit Locked(SpinLock& lock) : lock_(lock) { lock_.lock(); }
  ~Locked() { lock_.unlock(); }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;

 private:
  InsideProbe inside_;
  SpinLock& lock_;
};

// Guards one thread's data. It costs the owner two plain stores until a second thread first comes;
// from then on it is a spin lock.
class BiasedLock {
 public:
  enum class Role { kOwner, kGuest };

  class Guard {
   public:
    Guard(BiasedLock& lock, Role role)
        : lock_(lock), biased_(role == Role::kOwner && lock.try_biased()) {
      if (!biased_) [[unlikely]]
        lock_.lock_shared();
    }
    ~Guard() {
      if (biased_) [[likely]] {
        lock_.leave_biased();
      } else {
        lock_.spin_.unlock();
      }
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

   private:
    BiasedLock& lock_;
    bool biased_;
  };

  // For the owner. False once there has been a guest.
  bool try_biased() {
    owner_inside_.store(true, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);  // the first guest supplies the real fence
    if (!shared_.load(std::memory_order_relaxed)) [[likely]]
      return true;
    leave_biased();
    return false;
  }
  void leave_biased() { owner_inside_.store(false, std::memory_order_release); }

 private:
  void lock_shared();

  std::atomic<bool> owner_inside_{false};
  std::atomic<bool> shared_{false};
  SpinLock spin_;
};

}  // namespace hpcdiag::probe
