#include <fmt/core.h>

#include "libprobe/format/staging.hpp"
#include "tools/cli/launch/recording.hpp"
#include "tools/cli/support/error.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kStagingOption = "--staging";

void configure_staging(const Arguments& arguments, JobEnvironment& environment) {
  const std::string where =
      arguments.value(kStagingOption).value_or(variable(format::kStagingVariable));
  if (where.empty()) return;
  if (where != "auto" && where != "on" && where != "off" && !where.starts_with('/')) {
    throw Error(fmt::format(
        "{} and {} take auto, on, off or the absolute path of a folder on each node, not '{}'",
        kStagingOption, format::kStagingVariable, where));
  }
  environment.set(format::kStagingVariable, where);
}

}  // namespace

Recording staging_recording() {
  return {.options = {{.kind = Option::Kind::kValue,
                       .name = kStagingOption,
                       .help = "Record on each node and copy to DIR: auto (if DIR is on a shared "
                               "file system), on, off or a local folder",
                       .value_name = "WHERE"}},
          .configure = configure_staging};
}

}  // namespace hpcdiag::cli
