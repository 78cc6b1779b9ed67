// The misuse that each rank saw by itself, merged over ranks.
#pragma once

#include "analyzers/studies/misuse/calls.hpp"
#include "libprobe/format/mpi_faults.hpp"

namespace hpcdiag::misuse {

// One kind of fault on one line.
struct Fault {
  format::MpiCheck check = format::MpiCheck::kError;
  uint16_t kind = 0;
  uint32_t parameter = format::kAbsent;
  Call call;
  Call other;  // its function is empty if it is not an MPI call, and its stack if there is none
  RankSet ranks;
  uint64_t count = 0;
  // The rest is of the first occurrence in the lowest rank.
  int rank = 0;
  std::string communicator;
  std::array<int64_t, 8> values{};
  std::string text;
};

// This study is missing for a capture that has no checks, so every rule about misuse reads it.
struct Faults {
  std::vector<Fault> all;
  bool verified = false;  // every rank ran with --verify
};

// An error with the fault's place, ranks and count.
Finding finding_of(const Fault& fault);

}  // namespace hpcdiag::misuse
