#include "tools/cli/launch/captured.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tools/cli/support/execute.hpp"

namespace hpcdiag::cli {

Captured run_captured(Supervisor& supervisor, const Words& command) {
  const int output = memfd_create("output", MFD_CLOEXEC);
  if (output < 0) {
    throw Error(
        fmt::format("cannot take the output of {}: {}", command.front(), error_text(errno)));
  }
  fcntl(output, F_SETFL, O_APPEND);
  const Supervisor::Ending ending = supervisor.run_job([&] {
    dup2(output, STDOUT_FILENO);
    return execute(command.front(), command);
  });
  Captured captured{ending, read_small_file(fmt::format("/proc/self/fd/{}", output))};
  close(output);
  return captured;
}

}  // namespace hpcdiag::cli
