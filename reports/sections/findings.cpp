#include "reports/finding_json.hpp"
#include "reports/finding_text.hpp"
#include "reports/section.hpp"

namespace hpcdiag::reports {
namespace {

void write_findings_text(const Report& report, TextWriter& out) {
  if (report.findings.empty()) return;
  write_causes(report, find_causes(report), Notes::kListFirstFew, out);
}

Value finding_json(const Report& report, const Finding& finding) {
  const size_t cause = finding.explained_by.value_or(report.findings.size());
  const bool explained = cause < report.findings.size();
  Value::Object members = finding_brief_json(finding);
  members.insert(members.end(),
                 {{"source_line", or_null(finding.source_line)},
                  {"stack", list_json(finding.stack, location_json)},
                  {"cost", Value::Object{{"seconds", or_null(finding.cost.seconds)},
                                         {"bytes", or_null(finding.cost.bytes)},
                                         {"text", or_null(finding.cost.text)}}},
                  {"fix", or_null(finding.fix)},
                  {"remedy", or_null(finding.remedy)},
                  {"notes", list_json(finding.notes)},
                  {"evidence", finding.evidence},
                  {"explained_by", explained ? Value(report.findings[cause].rule) : Value()},
                  {"explained_by_index", explained ? Value(cause) : Value()}});
  return members;
}

void add_findings_json(const Report& report, Value::Object& members) {
  members.emplace_back("findings", list_json(report.findings, [&](const Finding& finding) {
                         return finding_json(report, finding);
                       }));
}

}  // namespace

Section findings_section() {
  return {30, write_findings_text, add_findings_json};
}

}  // namespace hpcdiag::reports
