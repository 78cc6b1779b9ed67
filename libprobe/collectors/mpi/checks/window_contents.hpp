// Under --verify, what a rank does to its own window between two fences. Its stores are not seen,
// but their effect is. The memory may be unmapped or a GPU's, and is read only where it can be.
#pragma once

#include "libprobe/collectors/mpi/checks/blocks.hpp"
#include "libprobe/collectors/mpi/checks/windows.hpp"

namespace hpcdiag::probe::mpi::windows {

// For any kind but kAtomic.
format::WindowUse plain(format::WindowUse::Kind kind);

// A use of this rank's own memory, in the epoch since the latest fence.
format::MpiAccessRecord own_use(const Window& window, format::WindowUse::Kind kind, uint32_t site);

// Empty unless the buffer is in the window. Hold no lock.
Layout buffer_in(const Window& window, Arguments arguments, const BufferParameters& buffer);

// Returns how many of the `bytes` it could read, and at most 8.
uint32_t read_word(uintptr_t address, int64_t bytes, uint64_t& word);

// After a fence, and before the next one, which is at `site`.
void copy_memory(Window& window);
void log_changes(const Window& window, uint32_t site);

}  // namespace hpcdiag::probe::mpi::windows
