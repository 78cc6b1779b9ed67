#include "tools/cli/options/no_source.hpp"

#include "analyzers/launch/redaction.hpp"
#include "analyzers/model/excerpts.hpp"
#include "analyzers/model/suppressed.hpp"
#include "tools/cli/launch/application.hpp"

namespace hpcdiag::cli {
namespace {

void leave_out_hot_lines(std::optional<HotCode>& code) {
  if (!code) return;
  for (auto* rows : {&code->libraries, &code->functions, &code->lines}) {
    for (HotCode::Row& row : *rows) row.source_line.clear();
  }
}

void leave_out_lines(Finding& finding) {
  finding.source_line.clear();
  finding.patch = {};
  for (RelatedPlace& other : finding.related) other.source_line.clear();
}

}  // namespace

void leave_out_source(Report& report) {
  for (Finding& finding : report.findings) leave_out_lines(finding);
  for (Suppressed::Entry& entry : report.suppressed.entries) leave_out_lines(entry.finding);
  report.excerpts.clear();
  leave_out_hot_lines(report.hot_code);
  for (Report& step : report.step_reports) leave_out_hot_lines(step.hot_code);
  const Words& command = report.run.command;
  launch::leave_out_arguments(report, command.empty() ? "" : application_name(command));
  report.run.notes.emplace_back("source text and the job's arguments were left out of this report");
}

}  // namespace hpcdiag::cli
