// Which of a call's buffers MPI uses on this rank. The arguments that describe any other may hold
// anything.
#pragma once

#include "libprobe/collectors/mpi/checks/checked_call.hpp"

namespace hpcdiag::probe::mpi {

struct UsedBuffer {
  int blocks = 0;  // one, or one for each peer; 0 if the buffer is not significant
  bool may_be_in_place = false;
};

struct UsedBuffers {
  UsedBuffer send;
  UsedBuffer receive;
};

// Neither is used by a collective on a communicator that the probe does not know.
UsedBuffers used_buffers(const CheckedCall& call);

// MPI_Reduce_scatter and its kin, whose one count or array describes both buffers.
constexpr bool scatters_result(const MpiFunction& spec) {
  return spec.category == CallCategory::kCollective && spec.op != kAbsent &&
         spec.send.count == kAbsent;
}

// These describe a buffer's block for one peer. The arrays of a v or w form must not be null.
int64_t block_count(Arguments arguments, const BufferParameters& buffer, int peer);
Handle block_type(Arguments arguments, const BufferParameters& buffer, int peer);
// In bytes for a w form, and in elements for a v form.
int64_t block_displacement(Arguments arguments, const BufferParameters& buffer, int peer);

// An MPI_Aint or MPI_Offset.
int64_t wide_integer(Arguments arguments, Position position);
// Such an integer, but for MPI_Buffer_attach, where it is a count.
int64_t size_argument(Arguments arguments, Position position);

}  // namespace hpcdiag::probe::mpi
