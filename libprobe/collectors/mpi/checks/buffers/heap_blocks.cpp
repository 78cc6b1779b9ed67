#include "libprobe/collectors/mpi/checks/buffers/heap_blocks.hpp"

#include <bitset>

#include "libprobe/base/hash_map.hpp"

namespace hpcdiag::probe::mpi {
namespace {

// Small blocks are many, and are made at a high rate. Each is one word, in a slot that its address
// chooses, so they need no lock. A block that wants a taken slot displaces the older one. A
// freed block stays, with a size of 0, until another covers it.
constexpr size_t kSmallBytes = 4096;
constexpr int kSizeBits = 12;
constexpr size_t kGranule = 16;
constexpr size_t kSlots = size_t{1} << 18;

std::atomic<uint64_t>* slots = nullptr;
SpinLock slots_lock{LockLevel::kTable};
std::atomic<bool> lost_large{false};

std::atomic<uint64_t>& slot_of(uintptr_t address) {
  return slots[address / kGranule % kSlots];
}

HeapBlock small_at(uintptr_t address) {
  const uint64_t word = slot_of(address).load(std::memory_order_relaxed);
  const HeapBlock block{word >> kSizeBits, word % kSmallBytes};
  return block.start / kGranule == address / kGranule ? block : HeapBlock{};
}

// The large blocks that reach into some of the megabytes of the address space. One table for all
// would have threads queue for its lock, and move thousands of entries at each change.
class alignas(64) Shard {
 public:
  // It replaces those that it overlaps, which were freed inside the probe.
  bool add(HeapBlock block) {
    constexpr size_t kMostBlocks = 2048;
    const LockedInCall locked(lock_);
    if (count_ == kMostBlocks || !blocks_.grow_to(count_ + 1)) {
      lost_large = true;
      return false;
    }
    HeapBlock* place = first_past(block.start);
    while (place != end() && place->start < block.end()) erase(place);
    std::copy_backward(place, end(), end() + 1);
    *place = block;
    ++count_;
    publish(like(block.start), like(block.start) + 1);
    return true;
  }

  HeapBlock take(uintptr_t start) {
    if (observe(like(start)) == 0) return {};
    const LockedInCall locked(lock_);
    HeapBlock* place = first_past(start);
    if (place == end() || place->start != start) return {};
    const HeapBlock block = *place;
    erase(place);
    return block;
  }

  HeapBlock holding(uintptr_t address) {
    const LockedInCall locked(lock_);
    const HeapBlock* place = first_past(address);
    return place != end() && place->start <= address ? *place : HeapBlock{};
  }

 private:
  HeapBlock* end() { return blocks_.begin() + count_; }
  uint16_t& like(uintptr_t start) { return by_hash_[(spread(start) >> 16) % by_hash_.size()]; }

  HeapBlock* first_past(uintptr_t address) {
    return std::partition_point(blocks_.begin(), end(), [address](const HeapBlock& block) {
      return block.end() <= address;
    });
  }

  void erase(HeapBlock* block) {
    publish(like(block->start), like(block->start) - 1);
    std::copy(block + 1, end(), block);
    --count_;
  }

  SpinLock lock_{LockLevel::kTable};
  Array<HeapBlock> blocks_;  // by start
  size_t count_ = 0;
  std::array<uint16_t, 256> by_hash_{};  // spares most frees the lock
};

constexpr int kRegionBits = 20;
constinit std::array<Shard, 64> shards;

size_t shard_index(uintptr_t address) {
  return (spread(address >> kRegionBits) >> 16) % shards.size();
}

void for_shards_of(HeapBlock block, auto visit) {
  constexpr uintptr_t kRegion = uintptr_t{1} << kRegionBits;
  std::bitset<shards.size()> visited;
  for (uintptr_t at = block.start / kRegion * kRegion; at < block.end() && !visited.all();
       at += kRegion) {
    const size_t index = shard_index(at);
    if (!visited[index]) visit(shards[index]);
    visited[index] = true;
  }
}

bool has_slots() {
  if (observe(slots) != nullptr) [[likely]]
    return true;
  const LockedInCall locked(slots_lock);
  if (slots == nullptr)
    publish(slots, static_cast<std::atomic<uint64_t>*>(allocate(kSlots * sizeof *slots)));
  return slots != nullptr;
}

}  // namespace

// A new block replaces those that it overlaps, which were freed inside the probe.
void add_heap_block(uintptr_t start, size_t bytes) {
  if (!has_slots()) return;
  if (bytes < kSmallBytes) {
    for (uintptr_t at = start + kGranule; at < start + bytes; at += kGranule) {
      if (small_at(at).start != 0) slot_of(at).store(0, std::memory_order_relaxed);
    }
    return slot_of(start).store(start << kSizeBits | bytes, std::memory_order_relaxed);
  }
  const HeapBlock block{start, bytes};
  // Its first shard comes first. Without that entry, no free would find the others.
  bool has_room = true;
  for_shards_of(block, [&](Shard& shard) { has_room = has_room && shard.add(block); });
}

void remove_heap_block(uintptr_t start) {
  if (observe(slots) == nullptr) return;
  if (small_at(start).start == start)
    slot_of(start).store(start << kSizeBits, std::memory_order_relaxed);
  Shard& first = shards[shard_index(start)];
  const HeapBlock block = first.take(start);
  if (!block) return;
  for_shards_of(block, [&](Shard& shard) {
    if (&shard != &first) shard.take(start);
  });
}

HeapBlock heap_block_holding(uintptr_t address) {
  if (observe(slots) == nullptr) return {};
  if (const HeapBlock block = shards[shard_index(address)].holding(address)) return block;
  if (lost_large) return {};
  for (size_t back = 0; back <= kSmallBytes; back += kGranule) {
    const HeapBlock block = small_at(address - back);
    if (block && block.start <= address) return address < block.end() ? block : HeapBlock{};
  }
  return {};
}

bool was_freed_block(uintptr_t address) {
  if (observe(slots) == nullptr || lost_large) return false;
  const HeapBlock block = small_at(address);
  return block.start == address && block.bytes == 0;
}

}  // namespace hpcdiag::probe::mpi
