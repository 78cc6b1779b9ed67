#include "analyzers/policy/scaling.hpp"
#include "reports/formats/scaling.hpp"

#include "tools/cli/options/captures.hpp"
#include "tools/cli/options/formats.hpp"
#include "tools/cli/support/error.hpp"

namespace hpcdiag::cli {
namespace {

constexpr double kDefaultEfficiencyPercent = 70;

struct ScalingOptions {
  Words folders;
  bool weak = false;
  std::optional<double> efficiency_percent;
  AnalysisOptions analysis;
  FormatOptions output;
};

double parse_efficiency(const std::string& text) {
  const double percent = parse_percent("--min-efficiency", text);
  if (percent > 100) throw Error("--min-efficiency is over 100%. Write a percentage like 70");
  return percent;
}

int run_scaling(const ScalingOptions& given) {
  if (given.folders.size() < 2) {
    throw Error("scaling takes two captures or more. Record the program at several sizes");
  }
  Settings settings(given.analysis);
  Scaling scaling =
      judge_scaling(reports_on(given.folders, settings, Verify::kDrawnTimelines), given.weak,
                    given.efficiency_percent.value_or(kDefaultEfficiencyPercent) / 100);
  for (ScalingSize& size : scaling.sizes) {
    if (given.analysis.no_source) leave_out_source(size.losses);
  }
  given.output.write([&](const std::string& format, reports::Terminal terminal) {
    if (format == "html") return reports::render_scaling_html(scaling);
    if (format == "json") return reports::render_scaling_json(scaling);
    return reports::render_scaling_text(scaling, terminal);
  });
  return scaling.advised ? kExitClean : kExitInconclusive;
}

}  // namespace

Command scaling_command() {
  Command command{"scaling", "Show how a program scales, and how many cores are worth asking for",
                  "Runs of one size count as their median. Failed and oversubscribed runs are\n"
                  "listed, but not counted. Exit status: 0, 2 for bad usage, unreadable input or\n"
                  "different programs, or 3 if fewer than two sizes count."};
  ScalingOptions& given = command.runs(run_scaling);
  command.operands("DIR", given.folders, "Captures of one program, at different sizes");
  command.flag("--weak", given.weak, "The problem grows with the number of cores");
  command.number("--min-efficiency", "PERCENT", given.efficiency_percent, parse_efficiency,
                 "The least efficiency that is worth paying for (default: 70)");
  given.analysis.declare_no_source(command);
  given.output.declare(command, {"text", "html", "json"});
  return command;
}

}  // namespace hpcdiag::cli
