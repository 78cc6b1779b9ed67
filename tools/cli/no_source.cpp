#include "tools/cli/no_source.hpp"

#include "analyzers/model/excerpts.hpp"
#include "analyzers/model/set_aside.hpp"
#include "analyzers/model/wording.hpp"
#include "tools/cli/launch/application.hpp"

namespace hpcdiag::cli {
namespace {

// A remedy that changes the launch line repeats the line's last word.
bool repeats(const std::string& remedy, const Words& command) {
  return !command.empty() &&
         (' ' + remedy + ' ').find(' ' + command_text({command.back()}) + ' ') != std::string::npos;
}

void strip_finding(Finding& finding, const Words& command) {
  finding.source_line.clear();
  if (!repeats(finding.remedy, command)) return;
  finding.remedy.clear();
  finding.notes.emplace_back("The command to try is left out, as it repeats the job's arguments.");
}

}  // namespace

Option no_source_option() {
  return {.name = "--no-source",
          .help = "Leave source text and the job's arguments out of reports"};
}

void leave_out_source(Report& report) {
  Words& command = report.run.command;
  for (Finding& finding : report.findings) strip_finding(finding, command);
  for (SetAside::Entry& entry : report.add_part<SetAside>().entries)
    strip_finding(entry.finding, command);
  report.add_part<Excerpts>().clear();
  if (!command.empty()) command = {application_name(command)};
  report.run.notes.emplace_back("source text and the job's arguments were left out of this report");
}

}  // namespace hpcdiag::cli
