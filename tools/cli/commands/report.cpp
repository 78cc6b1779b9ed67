#include "reports/report.hpp"

#include <unistd.h>

#include <array>

#include "analyzers/engine/analyze.hpp"
#include "tools/cli/command.hpp"
#include "tools/cli/output.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

struct Format {
  const char* name;
  const char* suffix;
  std::string (*render)(const Report&, bool colour);
};

// The first is the default.
constexpr auto kFormats = std::to_array<Format>({
    {"text", ".txt",
     [](const Report& report, bool colour) {
       return reports::render_text(report, {.colour = colour});
     }},
    {"html", ".html", [](const Report& report, bool) { return reports::render_html(report); }},
    {"json", ".json", [](const Report& report, bool) { return reports::render_json(report); }},
});

const Format& chosen_format(const Arguments& arguments) {
  const std::optional<std::string> name = arguments.value("--format");
  const std::string file = arguments.value("--output").value_or("");
  for (const Format& format : kFormats) {
    if (name ? *name == format.name : file.ends_with(format.suffix)) return format;
  }
  return kFormats.front();
}

int report(const Arguments& arguments) {
  const Report report = analyze(arguments.operand("DIR"));
  const Format& format = chosen_format(arguments);
  const std::string file = arguments.value("--output").value_or("-");
  if (file == "-") {
    print(format.render(report, wants_colour(STDOUT_FILENO)));
  } else {
    write_file(file, format.render(report, false));
  }
  return kExitClean;
}

}  // namespace

Command report_command() {
  Words formats;
  for (const Format& format : kFormats) formats.emplace_back(format.name);
  return {.name = "report",
          .summary = "Write the diagnosis of a capture",
          .options = {{.kind = Option::Kind::kOperand, .name = "DIR", .help = "The capture"},
                      {.kind = Option::Kind::kValue,
                       .name = "--format",
                       .help = join(formats, ", ") + " (default: by FILE's suffix, or text)",
                       .value_name = "FORMAT",
                       .choices = formats},
                      {.kind = Option::Kind::kValue,
                       .name = "--output",
                       .help = "Write to FILE instead of standard output",
                       .value_name = "FILE",
                       .short_name = "-o"}},
          .run = report};
}

}  // namespace hpcdiag::cli
