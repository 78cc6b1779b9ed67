// The buffers that a call really uses on this rank: not one that only the root needs, that is
// MPI_IN_PLACE, or that is for MPI_PROC_NULL.
#pragma once

#include "libprobe/collectors/mpi/checks/buffers/heap_blocks.hpp"
#include "libprobe/collectors/mpi/checks/checked_call.hpp"
#include "libprobe/collectors/mpi/checks/layout.hpp"
#include "libprobe/format/mpi_buffers.hpp"
#include "libprobe/stacks/stack_frame.hpp"

namespace hpcdiag::probe::mpi {

// What gfortran's descriptor says of an mpi_f08 buffer.
struct Descriptor {
  format::MpiBufferRecord::Described type{};
  uint32_t element_bytes = 0;
  uint64_t bytes = 0;  // 0 for a scalar or an array of assumed size
  bool has_gaps = false;
};

struct CallBuffer {
  Position position = kAbsent;
  bool is_written = false;    // by MPI
  bool may_be_short = false;  // a receive, whose message need not fill it
  uintptr_t address = 0;      // 0 for MPI_BOTTOM
  Handle type = 0;            // of the first piece
  Descriptor descriptor;
  // Never empty. Blocks for several peers are one piece where they follow each other, and pieces
  // past a limit are left out.
  std::span<const Layout> pieces;
  uintptr_t low = 0;  // the lowest byte, and what holds it
  HeapBlock block;
  StackFrame frame;
};

// It makes a window on the job's memory, or attaches that to a window or for buffered sends.
constexpr bool lends_memory(const MpiFunction& spec) {
  return spec.base != kAbsent && spec.size != kAbsent;
}

// Valid until the thread's next use of this. The arguments may be invalid.
std::span<const CallBuffer> buffers_of(const CheckedCall& call);

}  // namespace hpcdiag::probe::mpi
