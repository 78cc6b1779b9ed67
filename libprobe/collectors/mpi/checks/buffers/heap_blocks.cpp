#include "libprobe/collectors/mpi/checks/buffers/heap_blocks.hpp"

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
constexpr size_t kMostLargeBlocks = 16384;

std::atomic<uint64_t>* slots = nullptr;

SpinLock lock{LockLevel::kTable};
Array<HeapBlock> large;  // by start
size_t large_count = 0;
std::array<uint16_t, 4096> large_by_hash{};  // spares most frees the lock
bool lost_large = false;

std::atomic<uint64_t>& slot_of(uintptr_t address) {
  return slots[address / kGranule % kSlots];
}

HeapBlock small_at(uintptr_t address) {
  const uint64_t word = slot_of(address).load(std::memory_order_relaxed);
  const HeapBlock block{word >> kSizeBits, word % kSmallBytes};
  return block.start / kGranule == address / kGranule ? block : HeapBlock{};
}

uint16_t& large_like(uintptr_t start) {
  return large_by_hash[(spread(start) >> 16) % large_by_hash.size()];
}

HeapBlock* first_large_past(uintptr_t address) {
  return std::partition_point(large.begin(), large.begin() + large_count,
                              [address](const HeapBlock& block) { return block.end() <= address; });
}

void erase_large(HeapBlock* block) {
  publish(large_like(block->start), large_like(block->start) - 1);
  std::copy(block + 1, large.begin() + large_count--, block);
}

bool has_slots() {
  if (observe(slots) != nullptr) [[likely]]
    return true;
  const LockedInCall locked(lock);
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
  const LockedInCall locked(lock);
  if (large_count == kMostLargeBlocks || !large.grow_to(large_count + 1)) {
    lost_large = true;
    return;
  }
  HeapBlock* place = first_large_past(start);
  while (place != large.begin() + large_count && place->start < start + bytes) erase_large(place);
  HeapBlock* end = large.begin() + large_count++;
  std::copy_backward(place, end, end + 1);
  *place = {start, bytes};
  publish(large_like(start), large_like(start) + 1);
}

void remove_heap_block(uintptr_t start) {
  if (observe(slots) == nullptr) return;
  if (small_at(start).start == start)
    slot_of(start).store(start << kSizeBits, std::memory_order_relaxed);
  if (observe(large_like(start)) == 0) return;
  const LockedInCall locked(lock);
  HeapBlock* block = first_large_past(start);
  if (block != large.begin() + large_count && block->start == start) erase_large(block);
}

HeapBlock heap_block_holding(uintptr_t address) {
  if (observe(slots) == nullptr) return {};
  {
    const LockedInCall locked(lock);
    const HeapBlock* block = first_large_past(address);
    if (block != large.begin() + large_count && block->start <= address) return *block;
    if (lost_large) return {};
  }
  for (size_t back = 0; back <= kSmallBytes; back += kGranule) {
    const HeapBlock block = small_at(address - back);
    if (block && block.start <= address) return address < block.end() ? block : HeapBlock{};
  }
  return {};
}

bool was_freed_block(uintptr_t address) {
  if (observe(slots) == nullptr || observe(lost_large)) return false;
  const HeapBlock block = small_at(address);
  return block.start == address && block.bytes == 0;
}

}  // namespace hpcdiag::probe::mpi
