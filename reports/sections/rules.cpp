// Which rules passed, and which could not be judged and why.
#include <algorithm>

#include "analyzers/model/endings.hpp"
#include "analyzers/model/wording.hpp"
#include "reports/sections/section.hpp"

namespace hpcdiag::reports {
namespace {

struct RuleGroup {
  std::string reason;
  std::string names;
  size_t count = 1;
};

std::vector<RuleGroup> groups_by_reason(const Report& report, RuleStatus status) {
  std::vector<RuleGroup> groups;
  for (const RuleOutcome& outcome : report.rules) {
    if (outcome.status != status) continue;
    const auto same = std::find_if(groups.begin(), groups.end(), [&](const RuleGroup& group) {
      return group.reason == outcome.reason;
    });
    if (same == groups.end()) {
      groups.push_back({outcome.reason, outcome.rule});
    } else {
      same->names += ", " + outcome.rule;
      ++same->count;
    }
  }
  return groups;
}

void write_status(const Report& report, RuleStatus status, std::string_view label,
                  TextWriter& out) {
  for (const RuleGroup& group : groups_by_reason(report, status)) {
    const bool is_all = status == RuleStatus::kNotEvaluated && group.count > 1 &&
                        group.count == report.rules.size();
    out.summary_line(label, (is_all ? "all rules" : group.names) +
                                (group.reason.empty() ? "" : " (" + group.reason + ')'));
  }
}

// That a job which ended early was not judged in full is no news. What else its capture lacks comes
// here, after the reason for that ending.
void write_unjudged_rules(const Report& report, TextWriter& out) {
  if (!ending_is_known(report)) {
    write_status(report, RuleStatus::kNotEvaluated, "not judged", out);
  } else if (report.run.problems.size() > 1) {
    for (const std::string& problem : report.run.problems) out.summary_line("incomplete", problem);
  }
}

void write_other_rules(const Report& report, TextWriter& out) {
  if (ending_is_known(report)) write_status(report, RuleStatus::kNotEvaluated, "not judged", out);
  write_status(report, RuleStatus::kFound, "found", out);
  write_status(report, RuleStatus::kPassed, report.run.complete ? "passed" : "passed so far", out);
  write_status(report, RuleStatus::kNotApplicable, "not applicable", out);
}

Value outcome_json(const RuleOutcome& outcome) {
  return Value::Object{{"rule", outcome.rule},
                       {"family", outcome.family},
                       {"status", std::string(status_name(outcome.status))},
                       {"reason", or_null(outcome.reason)}};
}

void add_rules_json(const Report& report, Value::Object& members) {
  members.emplace_back("rules", list_json(report.rules, outcome_json));
}

}  // namespace

Section rules_section() {
  return {.order = kRulesOrder,
          .write_text = write_unjudged_rules,
          .add_json = add_rules_json,
          .write_verbose_text = write_other_rules,
          .covers = Covers::kJob};
}

}  // namespace hpcdiag::reports
