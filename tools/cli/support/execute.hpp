// Finding and starting programs.
#pragma once

#include "tools/cli/support/error.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {

// The file that mpirun would start for `name`: it looks in its --path, in PATH, and then here.
std::optional<std::string> find_program(const std::string& name);

// Replaces this process, looking `program` up as a shell does. Returns the errno if it cannot.
int execute(const std::string& program, const Words& arguments);

// Why execute() failed, with the exit status that a shell would give.
Error start_failure(const std::string& program, int error);

}  // namespace hpcdiag::cli
