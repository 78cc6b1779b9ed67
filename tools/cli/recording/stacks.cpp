#include "libprobe/format/profile.hpp"
#include "tools/cli/launch/recording.hpp"

namespace hpcdiag::cli {

Recording stacks_recording() {
  return {.options = {{.name = "--stacks",
                       .help = "Sample call stacks, for hot functions and the layers above MPI"}},
          .configure = [](const Arguments& arguments, JobEnvironment& environment) {
            if (arguments.has("--stacks")) environment.set(format::kStacksVariable, "1");
          }};
}

}  // namespace hpcdiag::cli
