// The result in one sentence. It ends the text, where a terminal leaves the eye, and opens the
// page.
#include <algorithm>

#include "analyzers/model/wording.hpp"
#include "reports/causes.hpp"
#include "reports/section.hpp"

namespace hpcdiag::reports {
namespace {

struct Verdict {
  std::string status;
  std::string text;
  Style style;
};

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
  if (const int status = report.run.exit_status.value_or(0)) {
    doubts.push_back("the job exited with status " + std::to_string(status));
  }
  if (doubts.empty()) return {"clean", text, Style::kGood};
  return {"partial", text + ", but " + list_text(doubts), Style::kStrong};
}

void write_text(const Report& report, TextWriter& out) {
  const Verdict verdict = judge(report, find_causes(report));
  out.summary_line("result", verdict.text, verdict.style);
}

Value cause_json(const Cause& cause) {
  return Value::Object{{"finding", cause.finding},
                       {"severity", std::string(severity_name(cause.severity))},
                       {"symptoms", list_json(cause.symptoms)}};
}

void add_json(const Report& report, Value::Object& members) {
  const std::vector<Cause> causes = find_causes(report);
  const Verdict verdict = judge(report, causes);
  members.emplace_back("verdict", Value::Object{{"status", verdict.status},
                                                {"text", verdict.text},
                                                {"causes", list_json(causes, cause_json)}});
}

}  // namespace

Section verdict_section() {
  return {100, write_text, add_json};
}

}  // namespace hpcdiag::reports
