// Where the CPU time went, from sampled stacks.
#pragma once

#include "analyzers/model/finding.hpp"

namespace hpcdiag {

struct ProfileSummary {
  struct Function {
    Location function;  // without a line
    double seconds = 0;
  };
  struct Rank {
    int rank = 0;
    double seconds = 0;               // outside MPI
    std::vector<Function> functions;  // hottest first
  };
  // Its callees follow it, one deeper.
  struct Frame {
    uint32_t depth = 0;
    std::string function;
    std::string library;  // "MPI" for a call of MPI
    double seconds = 0;
  };

  uint64_t samples = 0;
  double sampled_seconds = 0;  // these are CPU time, summed over threads and ranks
  double cpu_seconds = 0;
  double cost_seconds = 0;
  std::vector<Function> functions;  // outside MPI, hottest first
  std::vector<Rank> ranks;          // the busiest
  std::vector<Frame> frames;
  std::vector<std::string> notes;
};

}  // namespace hpcdiag
