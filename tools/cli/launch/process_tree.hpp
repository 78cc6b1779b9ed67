#pragma once

#include <sys/types.h>

namespace hpcdiag::cli {

// Ends `root`, a child that has not been waited for, and all that descends from it. Launchers get
// SIGTERM and a few seconds to end their ranks on other hosts; what is left then is killed.
void end_process_tree(pid_t root);

}  // namespace hpcdiag::cli
