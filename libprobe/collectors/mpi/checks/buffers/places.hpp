// Records where each site's buffers lie, for the analyzer to compare with their declarations.
#pragma once

#include "libprobe/collectors/mpi/checks/buffers/call_buffers.hpp"

namespace hpcdiag::probe::mpi {

// Returns the record to which a receive's length may be added, if there is one.
format::MpiBufferRecord* record_place(uint32_t site, const CallBuffer& buffer);

void record_arrival(format::MpiBufferRecord& record, uint64_t bytes);

}  // namespace hpcdiag::probe::mpi
