#include <algorithm>

#include "analyzers/model/endings.hpp"
#include "analyzers/model/excerpts.hpp"
#include "reports/json/finding_json.hpp"
#include "reports/sections/section.hpp"
#include "reports/text/finding_text.hpp"
#include "reports/text/phrases.hpp"
#include "reports/text/steps_text.hpp"

namespace hpcdiag::reports {
namespace {

void write_findings_text(const Report& report, TextWriter& out) {
  if (report.findings.empty()) return;
  if (failed_finding(report) != nullptr) return write_beside_failure(report, out);
  write_causes(report, find_causes(report), Notes::kListFirstFew, out);
}

Value cost_json(const Cost& cost) {
  Value range;
  if (cost.range) {
    range = Value::Object{{"least_s", cost.range->least}, {"most_s", cost.range->most}};
  }
  return Value::Object{{"seconds", or_null(cost.seconds)},
                       {"bytes", or_null(cost.bytes)},
                       {"text", or_null(cost_text(cost))},
                       {"range", range}};
}

Value related_json(const RelatedPlace& place) {
  return Value::Object{{"label", place.label},
                       {"site", location_json(place.site)},
                       {"source_line", or_null(place.source_line)}};
}

Value recent_call_json(const RecentCall& call) {
  return Value::Object{{"text", call.text}, {"site", location_json(call.site)}};
}

Value patch_json(const Patch& patch) {
  if (patch.changes.empty()) return {};
  const auto change_json = [](const Patch::Change& change) {
    return Value::Object{{"line", change.line},
                         {"removed", list_json(change.removed)},
                         {"inserted", list_json(change.inserted)},
                         {"line_before", change.line_before}};
  };
  return Value::Object{{"certain", patch.certain},
                       {"changes", list_json(patch.changes, change_json)}};
}

Value finding_json(const Report& report, const Finding& finding) {
  const size_t cause = finding.explained_by.value_or(report.findings.size());
  const bool explained = cause < report.findings.size();
  Value::Object members = finding_identity_json(finding);
  members.insert(members.end(),
                 {{"scope", or_null(scope_text(report, finding))},
                  {"source_line", or_null(finding.source_line)},
                  {"stack", list_json(finding.stack, location_json)},
                  {"related", list_json(finding.related, related_json)},
                  {"ended_job", finding.ended_job},
                  {"last_calls", list_json(finding.last_calls, recent_call_json)},
                  {"cost", cost_json(finding.cost)},
                  {"fix", or_null(finding.fix)},
                  {"patch", patch_json(finding.patch)},
                  {"workaround", or_null(finding.workaround)},
                  {"remedy", or_null(finding.remedy)},
                  {"remedy_only_records", finding.remedy_only_records},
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

void add_excerpts_json(const Report& report, Value::Object& members) {
  Value::List list;
  for (const Excerpt& excerpt : report.excerpts) {
    const auto is_there = [&](const Finding& finding) {
      return finding.site && finding.site->path == excerpt.path &&
             finding.site->line == excerpt.line;
    };
    // The excerpt's finding may have been suppressed.
    if (std::none_of(report.findings.begin(), report.findings.end(), is_there)) continue;
    list.emplace_back(Value::Object{{"path", excerpt.path},
                                    {"line", excerpt.line},
                                    {"first_line", excerpt.first_line},
                                    {"lines", list_json(excerpt.lines)}});
  }
  members.emplace_back("excerpts", std::move(list));
}

}  // namespace

Section findings_section() {
  return {.order = 30,
          .write_text = write_findings_text,
          .add_json = add_findings_json,
          .add_page_json = add_excerpts_json,
          .covers = Covers::kJob};
}

}  // namespace hpcdiag::reports
