#pragma once

#include <algorithm>
#include <string_view>

#include "libprobe/core/storage.hpp"

namespace hpcdiag::probe {

inline uint32_t spread(uint64_t key) {
  return static_cast<uint32_t>((key * 0x9e3779b97f4a7c15U) >> 32);
}

// Folds `word` into a hash that is wide enough to stand for what it was made from. Never 0.
inline uint64_t combine(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0xff51afd7ed558ccdU;
  return (hash ^ (hash >> 32)) | 1;
}

inline uint64_t hash_text(std::string_view text) {
  uint64_t hash = 1;
  for (const char byte : text) hash = combine(hash, static_cast<unsigned char>(byte));
  return hash;
}

// Maps keys other than 0 to values, which are never removed. For one thread at a time.
template <class Value>
class HashMap {
 public:
  // The pointer holds until the next insert.
  Value* find(uint64_t key) const {
    if (size_ == 0) return nullptr;
    Slot& slot = slot_for(slots_, key);
    return slot.key == 0 ? nullptr : &slot.value;
  }

  // `key` must be new. False when memory has run out.
  bool insert(uint64_t key, const Value& value) {
    if (2 * (size_ + 1) > slots_.size() && !grow()) return false;
    slot_for(slots_, key) = {key, value};
    ++size_;
    return true;
  }

  size_t size() const { return size_; }

 private:
  struct Slot {
    uint64_t key;
    Value value;
  };

  static Slot& slot_for(const Array<Slot>& slots, uint64_t key) {
    for (size_t index = spread(key);; ++index) {
      Slot& slot = slots[index & (slots.size() - 1)];
      if (slot.key == key || slot.key == 0) return slot;
    }
  }

  bool grow() {
    Array<Slot> larger;
    if (!larger.grow_to(std::max<size_t>(256, 2 * slots_.size()))) return false;
    for (const Slot& slot : slots_) {
      if (slot.key != 0) slot_for(larger, slot.key) = slot;
    }
    slots_.release();
    slots_ = larger;
    return true;
  }

  Array<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace hpcdiag::probe
