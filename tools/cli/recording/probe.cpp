#include "tools/cli/launch/installation.hpp"
#include "tools/cli/launch/recording.hpp"

namespace hpcdiag::cli {

Recording probe_recording() {
  return {.options = {}, .configure = [](const Arguments&, JobEnvironment& environment) {
            environment.preload(installed_file("libhpcdiag.so"));
          }};
}

}  // namespace hpcdiag::cli
