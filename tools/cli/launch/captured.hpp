#pragma once

#include "tools/cli/launch/supervisor.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {

struct Captured {
  Supervisor::Ending ending;
  std::string output;
};

// Runs `command`, and keeps the first megabyte of its standard output.
Captured run_captured(Supervisor& supervisor, const Words& command);

}  // namespace hpcdiag::cli
