// The job's live heap blocks, under --verify. A block may be missing, but none has been freed.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hpcdiag::probe::mpi {

struct HeapBlock {
  uintptr_t start = 0;
  size_t bytes = 0;

  explicit operator bool() const { return bytes != 0; }
  uintptr_t end() const { return start + bytes; }
};

// Hold no lock of LockLevel::kTable or later.
HeapBlock heap_block_holding(uintptr_t address);

// For an address that no block holds: whether a small one began there, and has been freed.
bool was_freed_block(uintptr_t address);

// These run inside malloc and free.
void add_heap_block(uintptr_t start, size_t bytes);
void remove_heap_block(uintptr_t start);

}  // namespace hpcdiag::probe::mpi
