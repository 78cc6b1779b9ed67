// --format and -o, for a command that writes one result in several formats.
#pragma once

#include "reports/text/terminal.hpp"
#include "tools/cli/options/command.hpp"

namespace hpcdiag::cli {

class FormatOptions {
 public:
  // The first of `formats` is the default.
  void declare(Command& command, const Words& formats);

  using Render = std::function<std::string(const std::string& format, reports::Terminal terminal)>;
  // Writes what `render` gives where the options say.
  void write(const Render& render) const;

 private:
  Words formats_;
  OptionalText format_;
  OptionalText file_;
};

}  // namespace hpcdiag::cli
