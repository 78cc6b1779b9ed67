// The records that the probe would leave of an hour of a 3-D stencil code, on any number of ranks.
// In each step every solver computes, exchanges halos with six neighbours and reduces a residual.
#pragma once

#include <string>

#include "analyzers/capture/job.hpp"
#include "analyzers/symbols/cache.hpp"
#include "libprobe/format/timeline.hpp"

namespace hpcdiag::synthetic {

inline constexpr int kNobody = -1;

struct Plan {
  int ranks = 1;
  int ranks_per_node = 128;
  int solvers = 16;  // each has four MPI call sites
  int steps = 20'000;
  int timeline_bytes = format::kDefaultTimelineBytes;
  int cut_short = 0;  // 1 if every rank is killed in its last reduction
  // For studies of scaling; either gives the capture sampled stacks.
  int work = 0;       // the ranks share as much work as this many would have otherwise
  int serial_us = 0;  // in each step, rank 0 alone spends this long at coarse_grid.f90:9
  // The ranks with a planted fault:
  int leaking = kNobody;  // never completes one send in each step, at solver_0.f90:14
  int growing = kNobody;  // gains a gigabyte
  int slow = kNobody;     // computes half as long again, at solver_0.f90
  int crashed = kNobody;  // reads a null pointer at solver_0.f90:19, which cuts the others short
  int mismatching = kNobody;  // passes MPI_MAX in the collective with the next number
  int mismatch_at = 1;
};

std::string host_of(const Plan& plan, int rank);
std::string records_of(const Plan& plan, int rank);
SymbolCache symbols_of(const Plan& plan);
Job job_of(const Plan& plan);

}  // namespace hpcdiag::synthetic
