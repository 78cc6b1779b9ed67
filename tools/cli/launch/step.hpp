#pragma once

#include <string>

namespace hpcdiag::cli {

// One launch of a parallel job, as one of its ranks sees it.
struct Step {
  std::string key;  // the same in all its ranks and in no other launch; fit for a file name
  int rank = 0;
};

// A process that no launcher started is a step by itself.
Step current_step();

// A key that no other process has.
std::string unique_key();

}  // namespace hpcdiag::cli
