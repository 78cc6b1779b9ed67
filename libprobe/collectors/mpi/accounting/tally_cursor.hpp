// How a call with an entry in the call-site cache tallies its message: see format/mpi_messages.hpp.
#pragma once

#include "libprobe/format/mpi_messages.hpp"

namespace hpcdiag::probe::mpi {

// Points at the tally of the entry's latest tag, or at the pool for all tags above some.
struct TallyCursor {
  bool serves(int32_t given) const { return given == tag || given > pooled_above; }

  // False if it must first be pointed elsewhere.
  bool count(int32_t given) const {
    uint64_t number = 0;
    if (given == tag) [[likely]] {
      number = ++*messages;
    } else if (given > pooled_above) {
      number = pool_key + given;
    } else {
      return false;
    }
    // With add(), whose assembly may touch any memory, a repeat would spill its arguments.
    format::MpiTallyRecord& counted = *tally;
    ++counted.count;
    counted.sum += number;
    counted.last = number;
    return true;
  }

  static inline format::MpiTallyRecord unread{};

  int32_t tag = INT32_MIN;
  int32_t pooled_above = INT32_MAX;
  uint64_t* messages = &unread.first;  // of the envelope
  format::MpiTallyRecord* tally = &unread;
  uint64_t pool_key = 0;
  uint64_t key = 0;    // stands for all that selects a tally but the tag; 0 until it is known
  uintptr_t type = 0;  // the job's handle, for MPI_Sendrecv, whose entry has only that of the send
};

}  // namespace hpcdiag::probe::mpi
