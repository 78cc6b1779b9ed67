#include "analyzers/policy/diff.hpp"
#include "reports/formats/diff.hpp"

#include "tools/cli/options/captures.hpp"
#include "tools/cli/options/formats.hpp"
#include "tools/cli/options/gate.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/output.hpp"

namespace hpcdiag::cli {
namespace {

struct DiffOptions {
  Words folders;
  Words new_folders;
  std::optional<double> max_slowdown_percent;
  AnalysisOptions analysis;
  FormatOptions output;
};

double parse_slowdown(const std::string& text) {
  return parse_percent("--max-slowdown", text);
}

std::pair<Words, Words> sides_of(const DiffOptions& given) {
  if (!given.new_folders.empty()) return {given.folders, given.new_folders};
  if (given.folders.size() == 2) return {{given.folders.front()}, {given.folders.back()}};
  throw Error("diff takes two captures, OLD NEW, or several as OLD... --vs NEW...");
}

int diff(const DiffOptions& given) {
  const auto [old_folders, new_folders] = sides_of(given);
  Settings settings(given.analysis);
  const std::optional<double> most_percent = given.max_slowdown_percent
                                                 ? given.max_slowdown_percent
                                                 : settings.config().max_slowdown_percent;
  const std::vector<NamedReport> old_runs =
      reports_on(old_folders, settings, Verify::kAllTimelines);
  Comparison comparison =
      compare(old_runs, reports_on(new_folders, settings, Verify::kAllTimelines));
  if (given.analysis.no_source) leave_out_source(comparison.time.changes);
  given.output.write([&](const std::string& format, reports::Terminal terminal) {
    if (format == "html") return reports::render_diff_html(comparison);
    if (format == "markdown") return reports::render_diff_markdown(comparison);
    if (format == "json") return reports::render_diff_json(comparison);
    return reports::render_diff_text(comparison, terminal);
  });
  if (!most_percent) return kExitClean;
  const GateResult result = judge_slowdown(comparison, *most_percent);
  for (const std::string& reason : result.reasons()) say(reason);
  return exit_status(result);
}

}  // namespace

Command diff_command() {
  Command command{"diff", "Explain why one run is slower than another, and what else changed",
                  "Write 'diff OLD NEW', or 'diff OLD... --vs NEW...' for repeated runs.\n"
                  "Exit status: 0, or 2 for bad usage or unreadable input. With --max-slowdown,\n"
                  "1 if the new run is too slow, and 3 if any run failed or is incomplete."};
  DiffOptions& given = command.runs(diff);
  command.operands("DIR", given.folders,
                   "The earlier capture and the later one; with --vs, the earlier ones");
  command.repeated(
      "--vs", "DIR", [&given](const Words& folders) { given.new_folders = folders; },
      "The later captures: all up to the next option");
  command.options.back().takes_list = true;
  command.number("--max-slowdown", "PERCENT", given.max_slowdown_percent, parse_slowdown,
                 "Fail if the mean wall time grew by more than this");
  given.analysis.declare_config(command);
  given.analysis.declare_no_source(command);
  given.output.declare(command, {"text", "html", "markdown", "json"});
  return command;
}

}  // namespace hpcdiag::cli
