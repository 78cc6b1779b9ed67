// The result in one sentence. It ends the text, where a terminal leaves the eye, and opens the
// page.
#include "analyzers/model/wording.hpp"
#include "reports/headline.hpp"
#include "reports/section.hpp"

namespace hpcdiag::reports {
namespace {

void write_verdict_text(const Report& report, TextWriter& out) {
  const Verdict verdict = judge(report, find_causes(report));
  out.summary_line("result", verdict.text, verdict.style);
}

Value cause_json(const Cause& cause) {
  return Value::Object{{"finding", cause.finding},
                       {"severity", std::string(severity_name(cause.severity))},
                       {"symptoms", list_json(cause.symptoms)}};
}

void add_verdict_json(const Report& report, Value::Object& members) {
  const std::vector<Cause> causes = find_causes(report);
  const Verdict verdict = judge(report, causes);
  members.emplace_back("verdict", Value::Object{{"status", verdict.status},
                                                {"text", verdict.text},
                                                {"causes", list_json(causes, cause_json)}});
}

}  // namespace

Section verdict_section() {
  return {100, write_verdict_text, add_verdict_json};
}

}  // namespace hpcdiag::reports
