#include "libprobe/format/timeline.hpp"

#include "analyzers/model/size.hpp"
#include "tools/cli/launch/recording.hpp"
#include "tools/cli/support/error.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kOption = "--timeline";

void configure(const Arguments& arguments, JobEnvironment& environment) {
  const std::optional<std::string> size = arguments.value(kOption);
  if (!size) return;
  const double bytes = parse_size(kOption, *size);
  if (bytes != 0 && (bytes < format::kMinTimelineBytes || bytes > format::kMaxTimelineBytes)) {
    throw Error(std::string(kOption) + ": '" + *size +
                "' is out of range. Give from 8K to 512M for each process, or 0 for no timeline");
  }
  environment.set(format::kTimelineVariable, std::to_string(static_cast<uint64_t>(bytes)));
}

}  // namespace

Recording timeline_recording() {
  return {.options = {{.kind = Option::Kind::kValue,
                       .name = kOption,
                       .help = "Each process's budget for its timeline (default 128K); with more, "
                               "brief calls are kept too",
                       .value_name = "SIZE"}},
          .configure = configure};
}

}  // namespace hpcdiag::cli
