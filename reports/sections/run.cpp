// What was run, and whether all of it was seen.
#include "analyzers/model/endings.hpp"
#include "analyzers/model/wording.hpp"
#include "reports/sections/section.hpp"
#include "reports/text/finding_text.hpp"
#include "reports/text/phrases.hpp"

namespace hpcdiag::reports {
namespace {

void write_run_text(const Report& report, TextWriter& out) {
  const RunSummary& run = report.run;
  out.write("hpcdiag: ", Style::kStrong);
  const std::string figures = run_figures(run, report.steps);
  out.write(run.command.empty() ? figures : command_text(run.command) + " (" + figures + ')');
  out.end_line();
  write_failure(report, out);
  if (!run.complete && !ending_is_known(report)) {
    out.paragraph();
    out.write("INCOMPLETE: the capture is incomplete, so faults may have gone unseen",
              Style::kWarning);
    out.end_line();
    for (const std::string& problem : run.problems) out.write("  - " + problem).end_line();
    out.paragraph();
  }
  for (const std::string& note : run.notes) out.write("  note: " + note).end_line();
}

void add_run_json(const Report& report, Value::Object& members) {
  const RunSummary& run = report.run;
  members.emplace_back("run", Value::Object{{"command", list_json(run.command)},
                                            {"command_line", or_null(command_text(run.command))},
                                            {"ranks", run.ranks},
                                            {"hosts", run.hosts},
                                            {"wall_s", or_null(run.wall_s)},
                                            {"complete", run.complete},
                                            {"exit_status", or_null(run.exit_status)},
                                            {"mpi_library", or_null(run.mpi_library)},
                                            {"transport", or_null(run.transport)},
                                            {"problems", list_json(run.problems)},
                                            {"notes", list_json(run.notes)}});
}

}  // namespace

Section run_section() {
  return {.order = kRunOrder,
          .write_text = write_run_text,
          .add_json = add_run_json,
          .covers = Covers::kJob};
}

}  // namespace hpcdiag::reports
