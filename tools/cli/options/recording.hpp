// The options of `run` and `exec` that choose what is recorded.
#pragma once

#include "tools/cli/options/command.hpp"
#include "tools/cli/support/job_environment.hpp"

namespace hpcdiag::cli {

// The values stay text until the job starts: `exec` runs the job even if one is wrong.
struct RecordingOptions {
  Words counters;
  bool no_gpu = false;
  OptionalText gpu_timeline;
  OptionalText heap;
  bool stacks = false;
  bool no_stacks = false;
  OptionalText staging;
  OptionalText timeline;
  bool unbuffered = false;
  bool verify = false;

  void declare(Command& command);

  // What every rank needs in its environment. Throws to refuse a value.
  JobEnvironment environment() const;
};

}  // namespace hpcdiag::cli
