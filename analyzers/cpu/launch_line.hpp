// The user's own command, changed so that it cures a fault.
#pragma once

#include "analyzers/model/cpu.hpp"

namespace hpcdiag::cpu {

struct LaunchChange {
  uint32_t ranks = 0;           // 0 keeps the number
  uint32_t cores_per_rank = 0;  // binds each rank to so many
  uint32_t cpus_per_core = 1;
  bool unbind = false;
  bool yield = false;  // for Open MPI
  std::map<std::string, std::string> variables;
  std::vector<std::string> unset;
  // For a program's own option, such as -ntomp.
  uint32_t threads = 0;
};

std::string launch_line(const Report& report, const LaunchChange& change);

// The program has an option for its number of threads, with a value above `threads`.
bool has_thread_option(const Report& report, uint32_t threads);

}  // namespace hpcdiag::cpu
