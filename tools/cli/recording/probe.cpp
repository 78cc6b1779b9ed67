#include "libprobe/format/heap.hpp"
#include "tools/cli/launch/installation.hpp"
#include "tools/cli/launch/recording.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kProbeOption = "--heap";
constexpr const char* kPlainProbe = "libhpcdiag.so";

// A process takes one probe. An `exec` inside a `run --heap` keeps to the outer one's.
void configure_probe(const Arguments& arguments, JobEnvironment& environment) {
  const std::string mode = arguments.value(kProbeOption).value_or(variable(format::kHeapVariable));
  if (!arguments.has(kProbeOption) && mode.empty()) {
    return environment.preload(installed_file(kPlainProbe));
  }
  environment.set(format::kHeapVariable, mode.empty() ? "sampled" : mode);
  environment.unload(kPlainProbe);
  environment.preload(installed_file("libhpcdiag-heap.so"));
}

}  // namespace

Recording probe_recording() {
  return {.options = {{.kind = Option::Kind::kOptionalValue,
                       .name = kProbeOption,
                       .help = "Find whose memory grows: sample allocations, or follow every one",
                       .value_name = "MODE",
                       .choices = {"sampled", "exact"}}},
          .configure = configure_probe};
}

}  // namespace hpcdiag::cli
