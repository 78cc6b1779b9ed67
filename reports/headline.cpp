#include "reports/headline.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::reports {
namespace {

std::string tally(const std::vector<Cause>& causes) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    const auto count = std::count_if(causes.begin(), causes.end(), [&](const Cause& cause) {
      return cause.severity == severity;
    });
    if (count > 0) counts.push_back(plural(count, severity_name(severity)));
  }
  return list_text(counts);
}

size_t rules_with(const Report& report, RuleStatus status) {
  return std::count_if(report.rules.begin(), report.rules.end(),
                       [&](const RuleOutcome& outcome) { return outcome.status == status; });
}

}  // namespace

Verdict judge(const Report& report, const std::vector<Cause>& causes) {
  if (!causes.empty() && causes.front().severity != Severity::kNote) {
    const Severity worst = causes.front().severity;
    return {std::string(severity_name(worst)),
            tally(causes) + (report.run.complete ? "" : ", in an incomplete run"),
            worst == Severity::kError ? Style::kError : Style::kWarning};
  }
  const std::string notes = causes.empty() ? "" : " (" + tally(causes) + ')';
  if (!report.run.complete) {
    return {"inconclusive", "Inconclusive: the run is incomplete" + notes, Style::kWarning};
  }
  if (rules_with(report, RuleStatus::kPassed) + rules_with(report, RuleStatus::kFound) == 0) {
    return {"inconclusive", "Inconclusive: no rule could be judged", Style::kWarning};
  }
  std::string text = "No faults found" + notes;
  std::vector<std::string> doubts;
  if (const size_t unjudged = rules_with(report, RuleStatus::kNotEvaluated)) {
    doubts.push_back(plural(unjudged, "rule") + " could not be judged");
  }
  if (const std::string failure = report.run.failure(); !failure.empty()) doubts.push_back(failure);
  if (doubts.empty()) return {"clean", text, Style::kGood};
  return {"partial", text + ", but " + list_text(doubts), Style::kStrong};
}

std::string run_figures(const RunSummary& run) {
  std::string text = run.ranks == 0
                         ? "no ranks recorded"
                         : plural(run.ranks, "rank") + " on " + plural(run.hosts, "host");
  if (run.wall_s) text += ", " + duration_text(*run.wall_s);
  if (run.exit_status) text += fmt::format(", exit status {}", *run.exit_status);
  return text;
}

std::string tidy_source(std::string line) {
  std::replace(line.begin(), line.end(), '\t', ' ');
  line.erase(line.find_last_not_of(" \r\n") + 1);
  return line.erase(0, line.find_first_not_of(' '));
}

}  // namespace hpcdiag::reports
