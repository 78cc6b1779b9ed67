#include "tools/cli/launch/recording.hpp"

namespace hpcdiag::cli {

// A program built with GCC's AddressSanitizer otherwise refuses to start under any preload.
Recording address_sanitizer_recording() {
  return {.options = {}, .configure = [](const Arguments&, JobEnvironment& environment) {
            environment.append("ASAN_OPTIONS", "verify_asan_link_order=0");
          }};
}

}  // namespace hpcdiag::cli
