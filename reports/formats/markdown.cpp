#include <fmt/core.h>

#include <map>

#include "analyzers/model/causes.hpp"
#include "analyzers/model/gate_result.hpp"
#include "analyzers/model/remarks.hpp"
#include "analyzers/model/suppressed.hpp"
#include "analyzers/model/wording.hpp"
#include "reports/formats/ci_formats.hpp"
#include "reports/formats/markdown_text.hpp"
#include "reports/text/budget_text.hpp"
#include "reports/text/patch_text.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/rank_group_text.hpp"
#include "reports/text/steps_text.hpp"

namespace hpcdiag::reports {
namespace {

// GitHub drops a job summary over 1 MiB.
constexpr size_t kMostFindings = 50;

std::string paragraph(std::string_view label, std::string_view text) {
  return text.empty() ? "" : fmt::format("**{}:** {}\n\n", label, markdown_text(text));
}

std::string patch_markdown(const Finding& finding) {
  if (finding.patch.changes.empty()) return "";
  std::vector<std::string> lines;
  for (const PatchLine& line : patch_lines(finding.patch))
    lines.push_back(fmt::format("{:>5} {} {}", line.number, line.mark, line.text));
  return paragraph("Edit", patch_heading(finding)) + markdown_code_block(lines);
}

std::string cause_markdown(const Report& report, const Cause& cause) {
  const Finding& finding = report.findings[cause.finding];
  std::string text = fmt::format("### {} `{}`: {}\n\n", severity_name(finding.severity),
                                 finding.rule, markdown_text(finding.summary));
  if (finding.site) text += paragraph("Where", location_text(*finding.site));
  if (!finding.source_line.empty()) text += markdown_code_block({tidy_source(finding.source_line)});
  for (const RelatedPlace& other : finding.related) text += paragraph("Also", related_text(other));
  text += paragraph("On", scope_text(report, finding));
  for (const std::string& note : finding.notes) text += paragraph("Note", note);
  text += paragraph("Cost", cost_text(finding.cost)) + paragraph("Fix", finding.fix);
  text += patch_markdown(finding);
  text += paragraph("Workaround", distinct_workaround(finding));
  if (!finding.remedy.empty()) text += markdown_code_block({finding.remedy});
  if (finding.remedy_only_records) text += paragraph("Note", kOnlyRecords);
  for (const size_t index : cause.symptoms) {
    const Finding& symptom = report.findings[index];
    text += paragraph(fmt::format("Explains `{}`", symptom.rule), symptom.summary);
  }
  return text;
}

std::string stack_groups_markdown(const Report& report) {
  if (!report.stack_groups) return "";
  std::string text = markdown_text(opening_text(*report.stack_groups)) + "\n\n";
  for (const GroupText& group : groups_text(*report.stack_groups)) {
    text += "- " + markdown_text(group.ranks + ' ' + group.where) + '\n';
    for (const std::string& line : group.details) text += "  - " + markdown_text(line) + '\n';
  }
  return text + '\n';
}

std::string budget_markdown(const Report& report) {
  if (!report.budget) return "";
  const BudgetText budget = budget_text(*report.budget);
  std::vector<std::vector<std::string>> rows{{"", "Share", "Time", "Spent in"}};
  for (const BudgetText::Row& row : budget.rows) {
    rows.push_back({std::string(1, row.mark), row.share, row.time, row.text});
  }
  std::string text = markdown_code_block({budget.bar}) + markdown_table(rows);
  if (report.steps.several()) text += markdown_table(steps_table(report));
  if (!report.hot_code) return text;
  if (report.steps.several()) {
    text += paragraph("Hot code of", report.steps.label(report.steps.shown));
  }
  const int ranks = report.of_step(report.steps.shown).run.ranks;
  for (const HotList& list : hot_lists(*report.hot_code, ranks)) {
    rows = {{list.title, list.unit}};
    for (const HotList::Row& row : list.rows) rows.push_back({row.text, row.amount});
    text += markdown_table(rows);
  }
  return text + paragraph("OpenMP", hybrid_text(*report.hot_code));
}

std::string rules_markdown(const Report& report, bool verbose) {
  std::map<std::pair<RuleStatus, std::string>, std::vector<std::string>> groups;
  for (const RuleOutcome& rule : report.rules) {
    const bool is_quiet =
        rule.status == RuleStatus::kPassed || rule.status == RuleStatus::kNotApplicable;
    if (verbose || !is_quiet) groups[{rule.status, rule.reason}].push_back(rule.rule);
  }
  if (groups.empty()) return "";
  std::vector<std::vector<std::string>> rows{{"Status", "Rules", "Why"}};
  for (const auto& [group, rules] : groups) {
    rows.push_back({std::string(status_name(group.first)), list_text(rules), group.second});
  }
  return "### Rules\n\n" + markdown_table(rows);
}

}  // namespace

std::string render_markdown(const Report& report, bool verbose) {
  const std::vector<Cause> causes = find_causes(report);
  std::string text = "## hpcdiag: " + markdown_text(report.verdict.headline.text) + "\n\n";
  if (!report.run.command.empty()) text += markdown_code_block({command_text(report.run.command)});
  text += paragraph("Run", run_figures(report.run, report.steps)) + stack_groups_markdown(report) +
          budget_markdown(report);
  const GateResult& gate = report.verdict.gate;
  // An incomplete run's reasons follow, one to a paragraph.
  const bool listed_below = gate.failures.empty() && !report.run.complete;
  if (!listed_below)
    text += paragraph(fmt::format("Check {}", gate.outcome_name()), list_text(gate.reasons()));
  for (const std::string& problem : report.run.problems) text += paragraph("Incomplete", problem);
  for (const std::string& note : remarks_on(report)) text += paragraph("Note", note);
  text += paragraph("Suppressed", suppressed_text(report.suppressed));
  text += paragraph("Unused suppressions", list_text(report.suppressed.unused_suppressions));
  for (size_t at = 0; at < std::min(causes.size(), kMostFindings); ++at) {
    text += cause_markdown(report, causes[at]);
  }
  if (causes.size() > kMostFindings) {
    text += fmt::format("The HTML and JSON reports have {}.\n\n",
                        plural(causes.size() - kMostFindings, "more finding"));
  }
  return text + rules_markdown(report, verbose);
}

}  // namespace hpcdiag::reports
