// Serial steps: programs that use no MPI, OpenMP or CUDA, and that the user did not name. One gets
// a file once it has run long enough to matter. Like a forked worker, it has no sampler thread and
// samples itself. All of this is async-signal-safe.
#pragma once

#include "libprobe/format/steps.hpp"

namespace hpcdiag::probe::serial {

inline constexpr uint64_t kIntervalTicks = 100'000'000;  // at 1 to 4 ticks a nanosecond

// At load: asks for a first call of workers::sample.
void start();

// It makes no system call, so every tiny command can ask.
bool is_old_enough();

// True once, when the process should get its file.
bool wants_file(bool at_exit);

// The same for a script's command that has failed, however young it is.
bool wants_file_for_failure();

// A launcher started the process itself.
bool is_launchers_task();

// kNo until the process has proved to be a step.
format::AncestryRecord::Serial kind();

// False once it is known that samples before the exit are of no use.
bool needs_samples();

// The process is about to restrict its system calls, which ours might then break.
void give_up();
bool has_given_up();

}  // namespace hpcdiag::probe::serial
