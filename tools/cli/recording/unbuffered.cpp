#include "libprobe/format/mpi.hpp"
#include "tools/cli/launch/recording.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kOption = "--unbuffered";

void configure(const Arguments& arguments, JobEnvironment& environment) {
  if (arguments.has(kOption)) environment.set(format::kUnbufferedVariable, "1");
}

}  // namespace

Recording unbuffered_recording() {
  return {.options = {{.name = kOption,
                       .help = "Make standard sends synchronous, so that small messages deadlock "
                               "where large ones would"}},
          .configure = configure};
}

}  // namespace hpcdiag::cli
