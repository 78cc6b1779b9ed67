// Under --verify, the accesses that the analyzers compare across ranks: see MpiAccessRecord.
// Callers hold one lock around all of this.
#pragma once

#include "libprobe/collectors/mpi/checks/blocks.hpp"
#include "libprobe/format/mpi_windows.hpp"

namespace hpcdiag::probe::mpi::windows {

// False if there was no room to hold it back.
bool log_access(const format::MpiAccessRecord& access);

// Logs `access` with the bytes of `layout`, less `shift`. False unless all of them were logged.
bool log_access(format::MpiAccessRecord access, const Layout& layout, int64_t shift);

// Any message can order two accesses under shared locks. So those are held back until the next
// collective, and are dropped if the process may have told another that they were complete.

// `target` is negative for all.
void complete_locked_accesses(uint64_t window, int target);
void drop_complete_accesses();
// For an exclusive lock, which also orders accesses that follow it.
void drop_accesses_until_collective();
// `identity` is the same in all ranks that make this call, and 0 if it is unknown.
void enter_synchronizing_collective(uint64_t identity);

}  // namespace hpcdiag::probe::mpi::windows
