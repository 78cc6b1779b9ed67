// Stores what a check has found: see format/mpi_faults.hpp.
#pragma once

#include <string_view>

#include "libprobe/collectors/mpi/abi/spec.hpp"
#include "libprobe/format/mpi_faults.hpp"

namespace hpcdiag::probe::mpi {

struct Fault {
  // Which of its calls the thread is making, and so has the stack of.
  enum class Now { kInSite, kInOther, kElsewhere };

  format::MpiCheck check;
  uint16_t kind;
  uint32_t site;
  Position parameter = kAbsent;
  uint32_t other_site = format::kNoIndex;
  Now now = Now::kInSite;
  uint32_t communicator = format::kNoIndex;
  std::array<int64_t, 8> values{};
  std::string_view text = {};
  uint32_t other_stack = format::kNoIndex;  // unless `now` gives it
};

// A fault with the same first five members as an earlier one is only counted; without a
// site, its text must be the same too. Call this with no
// lock held past LockLevel::kCollector.
void record_fault(const Fault& fault);

}  // namespace hpcdiag::probe::mpi
