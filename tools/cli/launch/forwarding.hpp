#pragma once

#include "tools/cli/support/job_environment.hpp"

namespace hpcdiag::cli {

// Starts a command so that the job's environment reaches all of its ranks, on every host.
class ForwardedCommand {
 public:
  ForwardedCommand(Words command, JobEnvironment environment);

  // Replaces this process. Returns the errno if it cannot.
  int execute() const;

 private:
  Words command_;
  JobEnvironment environment_;
  std::vector<std::pair<std::string, std::string>> agents_;  // variables and their values
};

}  // namespace hpcdiag::cli
