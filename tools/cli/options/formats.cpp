#include "tools/cli/options/formats.hpp"

#include <unistd.h>

#include <algorithm>

#include "tools/cli/support/output.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

std::string suffix_of(const std::string& format) {
  if (format == "markdown") return ".md";
  return format == "junit" ? ".xml" : "." + format;
}

}  // namespace

void FormatOptions::declare(Command& command, const Words& formats) {
  formats_ = formats;
  const std::string help =
      join(formats, ", ") + " (default: by FILE's suffix, or " + formats.front() + ")";
  command.value("--format", "FORMAT", format_, help).choices = formats;
  command.output("FILE", file_, "Write to FILE instead of standard output");
}

void FormatOptions::write(const Render& render) const {
  const std::string file = file_.value_or("-");
  const auto by_suffix = std::ranges::find_if(
      formats_, [&](const std::string& name) { return file.ends_with(suffix_of(name)); });
  const std::string format =
      format_.value_or(by_suffix != formats_.end() ? *by_suffix : formats_.front());
  if (file == "-") {
    print(render(format, terminal_at(STDOUT_FILENO)));
  } else {
    write_file(file, render(format, {}));
  }
}

}  // namespace hpcdiag::cli
