#include <unistd.h>

#include "analyzers/engine/analyze.hpp"
#include "reports/report.hpp"
#include "tools/cli/gate.hpp"
#include "tools/cli/output.hpp"

namespace hpcdiag::cli {
namespace {

int check(const Arguments& arguments) {
  const Gate gate(arguments);
  const Report report = analyze(arguments.operand("DIR"));
  const Verdict verdict = gate.judge(report);
  const std::string findings =
      reports::render_findings(report, verdict.findings, {.colour = wants_colour(STDOUT_FILENO)});
  print(findings + (findings.empty() || findings.ends_with("\n\n") ? "" : "\n") + verdict.line());
  return verdict.exit_status();
}

}  // namespace

Command check_command() {
  Command command{
      .name = "check",
      .summary = "Pass or fail a capture, for CI",
      .options = {{.kind = Option::Kind::kOperand, .name = "DIR", .help = "The capture"}},
      .run = check,
      .footer =
          "LIST is 'error' unless given. A severity also selects the worse ones.\n"
          "Exit status: 0 clean, 1 a selected finding, 2 bad usage or unreadable input,\n"
          "3 no selected finding, but the capture cannot vouch for the run."};
  command.add(Gate::options());
  return command;
}

}  // namespace hpcdiag::cli
