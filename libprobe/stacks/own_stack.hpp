// Reads the calling thread's stack for the unwinder. The first frame of a coroutine may have an
// unwind table that leads past the top of its stack, and often into a guard page.
#pragma once

#include <array>

#include "libprobe/base/probe_stack.hpp"
#include "libprobe/stacks/memory_reader.hpp"

extern "C" void* __libc_stack_end;

namespace hpcdiag::probe::own_stack {

HPCDIAG_THREAD_LOCAL inline std::array<uintptr_t, 32> readable_pages{};

// Valgrind would warn of the system call.
[[gnu::cold, gnu::noinline]] inline bool learn_page(uintptr_t page) {
  if (!runs_under_valgrind() && !MemoryReader().can_read(page * MemoryReader::kPage)) return false;
  readable_pages[page % readable_pages.size()] = page;
  return true;
}

// `address` is above a frame that is in use.
[[gnu::always_inline]] inline bool can_read(uintptr_t address) {
  constexpr uintptr_t kKeptForMainStack = 128 << 20;  // at the least, by the kernel
  const uintptr_t page = address / MemoryReader::kPage;
  return reinterpret_cast<uintptr_t>(__libc_stack_end) - address < kKeptForMainStack ||
         readable_pages[page % readable_pages.size()] == page || learn_page(page);
}

// 0, which ends a stack, if it cannot be read.
[[gnu::always_inline]] inline uintptr_t read(uintptr_t address) {
  return can_read(address) ? *reinterpret_cast<const uintptr_t*>(address) : 0;
}

}  // namespace hpcdiag::probe::own_stack
