// What `hpcdiag doctor` finds out about this machine.
#pragma once

#include <string>
#include <vector>

#include "tools/cli/launch/supervisor.hpp"

namespace hpcdiag::cli {

struct Checkup {
  enum class State {
    kWorks,
    kLimited,  // jobs are recorded without it
    kBroken,   // no job can be recorded
  };

  std::string subject;
  State state;
  std::string found;
  std::string remedy{};
};

Checkup check_probe();
std::vector<Checkup> check_launchers(Supervisor& supervisor);
// These two need the probe.
std::vector<Checkup> check_cores_and_counters(Supervisor& supervisor);
Checkup check_cuda();
Checkup check_program(const std::string& name);
Checkup check_output(const std::string& folder);

}  // namespace hpcdiag::cli
