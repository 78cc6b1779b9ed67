#include "libprobe/format/mpi.hpp"
#include "tools/cli/launch/recording.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kUnbufferedOption = "--unbuffered";

void configure_unbuffered(const Arguments& arguments, JobEnvironment& environment) {
  if (arguments.has(kUnbufferedOption)) environment.set(format::kUnbufferedVariable, "1");
}

}  // namespace

Recording unbuffered_recording() {
  return {.options = {{.name = kUnbufferedOption,
                       .help = "Make standard sends synchronous, so that small messages deadlock "
                               "where large ones would"}},
          .configure = configure_unbuffered};
}

}  // namespace hpcdiag::cli
