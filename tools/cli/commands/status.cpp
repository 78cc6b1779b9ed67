#include "analyzers/studies/hangs/status.hpp"

#include <unistd.h>

#include "reports/formats/status.hpp"
#include "tools/cli/options/command.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/output.hpp"

namespace hpcdiag::cli {
namespace {

struct StatusOptions {
  std::string folder;
  OptionalText format;
};

int status(const StatusOptions& given) {
  const JobStatus job = hangs::read_status(given.folder);
  print(given.format == "json"
            ? reports::render_status_json(job)
            : reports::render_status_text(job, {.terminal = terminal_at(STDOUT_FILENO)}));
  return kExitClean;
}

}  // namespace

Command status_command() {
  Command command{"status", "Show what each rank of a running or hung job is doing"};
  StatusOptions& given = command.runs(status);
  command.operand("DIR", given.folder, "The capture");
  command.value("--format", "FORMAT", given.format, "text (the default) or json").choices = {
      "text", "json"};
  return command;
}

}  // namespace hpcdiag::cli
