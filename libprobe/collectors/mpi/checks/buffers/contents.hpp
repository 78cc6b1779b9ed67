// Reads what is in the job's buffers. The kernel does the reading, so memory that is unmapped,
// protected or on a GPU cannot fault. One thread at a time may call these.
#pragma once

#include <optional>

#include "libprobe/collectors/mpi/checks/blocks.hpp"

namespace hpcdiag::probe::mpi::contents {

// False unless all of it was read.
bool read(uintptr_t address, std::span<std::byte> into);

// Nothing if it cannot be read. Of a very large buffer, only the beginning counts.
std::optional<uint64_t> checksum(const Layout& layout);

// Whether to take the checksum of a site's next buffer: of its first ones always, and of the rest
// while checksums have had only a small share of the run's time.
bool is_due(uint32_t site, const Layout& layout);

// The kernel refuses all reading, or the job may have told it to.
bool is_refused();
void give_up();

}  // namespace hpcdiag::probe::mpi::contents
