#include "tools/cli/launch/installation.hpp"
#include "tools/cli/launch/recording.hpp"

namespace hpcdiag::cli {

// For `import hpcdiag`. The folder holds nothing else, so it hides none of the user's modules.
Recording python_recording() {
  return {.options = {}, .configure = [](const Arguments&, JobEnvironment& environment) {
            environment.append("PYTHONPATH", installed_file("python"));
          }};
}

}  // namespace hpcdiag::cli
