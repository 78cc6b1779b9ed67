#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "analyzers/model/input_error.hpp"
#include "analyzers/model/wording.hpp"
#include "reports/formats/report.hpp"
#include "tools/cli/launch/capture_folder.hpp"
#include "tools/cli/options/gate.hpp"
#include "tools/cli/options/settings.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/output.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

struct CheckOptions {
  Words folders;
  AnalysisOptions analysis;
  OptionalText write_baseline;
};

int worst_of(const std::vector<int>& statuses) {
  for (const int status : {kExitBadInput, kExitFinding, kExitInconclusive}) {
    if (std::count(statuses.begin(), statuses.end(), status) != 0) return status;
  }
  return kExitClean;
}

int print_result(const Report& report, const std::optional<std::string>& outdated) {
  GateResult result = report.verdict.gate;
  if (outdated) result.inconclusive.push_back(*outdated);
  std::string text =
      reports::render_findings(report, result.findings, {.terminal = terminal_at(STDOUT_FILENO)});
  if (!text.empty() && !text.ends_with("\n\n")) text += '\n';
  const std::string suppressed = suppressed_text(report.suppressed);
  if (!suppressed.empty()) text += "suppressed: " + suppressed + '\n';
  print(text + result_line(result));
  return exit_status(result);
}

// Writes nothing if a capture may lack findings, since the file would then lose them.
bool write_baseline(const CheckOptions& given) {
  const std::string& path = *given.write_baseline;
  AnalysisOptions without_baseline = given.analysis;
  without_baseline.baseline.reset();
  Settings settings(without_baseline);
  Baseline baseline;
  for (const std::string& folder : given.folders) {
    const Report report = settings.report_on(folder);
    if (const Words& inconclusive = report.verdict.gate.inconclusive; !inconclusive.empty()) {
      say(fmt::format("'{}' was not written, because {} may lack findings: {}", path, folder,
                      join(inconclusive, "; ")));
      return false;
    }
    baseline.add(report);
  }
  baseline.write(path);
  print(fmt::format("wrote {} to {}\n", plural(baseline.size(), "finding"),
                    reports::terminal_safe(path)));
  return true;
}

int check(const CheckOptions& given) {
  AnalysisOptions analysis = given.analysis;
  if (given.write_baseline) {
    if (!write_baseline(given)) return kExitInconclusive;
    analysis.baseline = given.write_baseline;
  }
  Settings settings(analysis);

  const Words& folders = given.folders;
  const bool several = folders.size() > 1;
  std::vector<int> statuses;
  for (const std::string& folder : folders) {
    if (several) print("== " + reports::terminal_safe(folder) + '\n');
    try {
      statuses.push_back(print_result(settings.report_on(folder), why_outdated(folder, folders)));
    } catch (const InputError& error) {
      say(error.what());
      statuses.push_back(kExitBadInput);
    }
  }
  for (const std::string& unused : settings.unused_suppressions()) {
    say("the suppression at " + unused + " matched nothing");
  }
  if (several) {
    print(fmt::format("== {} of {} captures passed\n",
                      std::count(statuses.begin(), statuses.end(), kExitClean), folders.size()));
  }
  return worst_of(statuses);
}

}  // namespace

Command check_command() {
  Command command{"check", "Pass or fail captures, for CI",
                  "LIST is 'error' unless given. A severity also selects the worse ones.\n"
                  "Exit status: 0 clean, 1 a selected finding, 2 bad usage or unreadable input,\n"
                  "3 inconclusive: no selected finding, but a run was not fully checked."};
  CheckOptions& given = command.runs(check);
  command.operands("DIR", given.folders, "One capture or more");
  given.analysis.gate.declare(command);
  given.analysis.declare_config(command);
  given.analysis.declare_baseline(command);
  command.value("--write-baseline", "FILE", given.write_baseline,
                "Accept the present findings, by writing them to FILE");
  return command;
}

}  // namespace hpcdiag::cli
