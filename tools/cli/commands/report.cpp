#include "tools/cli/commands/report.hpp"

#include <fmt/core.h>

#include "analyzers/engine/analyze.hpp"
#include "reports/formats/ci_formats.hpp"
#include "reports/formats/report.hpp"
#include "tools/cli/launch/capture_folder.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/output.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

reports::RuleHelp rule_help(const std::string& name) {
  for (const RuleInfo& rule : rule_catalogue()) {
    if (rule.name == name) return {std::string(rule.summary), std::string(rule.page)};
  }
  return {};
}

std::string source_root(const std::string& given) {
  if (const auto root = real_path(given)) return *root;
  // The capture may be read where the checkout is not.
  if (given.starts_with('/')) return given;
  throw Error(fmt::format("--source-root: there is no folder '{}'. Name the checkout's", given));
}

int run_report(const ReportOptions& given) {
  write_report(given, nullptr);
  return kExitClean;
}

}  // namespace

void write_report(const ReportOptions& given, Peers* helpers) {
  const Report report =
      Settings(given.analysis).report_on(given.folder, Verify::kDrawnTimelines, helpers);
  if (const auto outdated = why_outdated(given.folder, {})) say(*outdated);
  given.output.write([&](const std::string& format, reports::Terminal terminal) {
    if (format == "html") return reports::render_html(report);
    if (format == "json") return reports::render_json(report);
    if (format == "markdown") return reports::render_markdown(report, given.analysis.verbose);
    if (format == "sarif") {
      return reports::render_sarif(
          report, {source_root(given.source_root.value_or(".")), HPCDIAG_VERSION, rule_help});
    }
    if (format == "junit") return reports::render_junit(report);
    return reports::render_text(report, {.terminal = terminal, .verbose = given.analysis.verbose});
  });
}

void ReportOptions::declare(Command& command) {
  command.operand("DIR", folder, "The capture");
  output.declare(command, {"text", "html", "json", "markdown", "sarif", "junit"});
  command.value("--source-root", "DIR", source_root,
                "SARIF paths are relative to this folder (default: the working folder)");
  analysis.declare_calibration(command);
  analysis.declare_config(command);
  analysis.declare_baseline(command);
  analysis.declare_no_source(command);
  analysis.declare_step(command);
  analysis.declare_verbose(command);
  analysis.gate.declare(command);
}

Command report_command() {
  Command command{"report", "Write the diagnosis of a capture",
                  "The options that it shares with 'check' decide the result, in every format."};
  command.runs(run_report).declare(command);
  return command;
}

}  // namespace hpcdiag::cli
