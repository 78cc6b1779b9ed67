#include <fmt/core.h>

#include "analyzers/engine/analyze.hpp"
#include "analyzers/model/suggest.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/policy/config.hpp"
#include "tools/cli/gate.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

constexpr const char* kFailOnOption = "--fail-on";

bool contains(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

Words parse_list(const Arguments& arguments) {
  if (!arguments.has(kFailOnOption)) return {std::string(severity_name(Severity::kError))};
  Words list = split(join(arguments.values(kFailOnOption), ","), ", ");
  if (list.empty()) throw Error("--fail-on needs a severity, a family or a rule");
  const Words names = gate_names();
  for (const std::string& item : list) {
    if (contains(names, item)) continue;
    throw Error(fmt::format(
        "--fail-on: '{}' is not a severity, a family or a rule.{} 'hpcdiag rules' lists them", item,
        suggestion(item, names)));
  }
  return list;
}

bool selects(const Words& list, std::string_view rule, Severity severity) {
  const std::vector<RuleInfo>& rules = rule_catalogue();
  const auto info = std::find_if(rules.begin(), rules.end(),
                                 [&](const RuleInfo& known) { return known.name == rule; });
  return std::any_of(list.begin(), list.end(), [&](const std::string& item) {
    const std::optional<Severity> least = parse_severity(item);
    return least ? severity >= *least
                 : item == rule || (info != rules.end() && item == info->family);
  });
}

void judge_fail_on(const Words& list, const Report& report, Verdict& verdict) {
  size_t count = 0;
  for (size_t index = 0; index < report.findings.size(); ++index) {
    if (!selects(list, report.findings[index].rule, report.findings[index].severity)) continue;
    verdict.findings.push_back(index);
    ++count;
  }
  const std::string selection = fmt::format("{} {}", kFailOnOption, join(list, ","));
  if (count > 0) {
    verdict.failures.push_back(fmt::format("{} under {}", plural(count, "finding"), selection));
  } else {
    const size_t others = report.findings.size();
    verdict.passes.push_back(
        fmt::format("no finding under {}{}", selection,
                    others > 0 ? fmt::format(" ({} outside it)", others) : ""));
  }

  for (const RuleOutcome& rule : report.rules) {
    if (rule.status == RuleStatus::kNotEvaluated && selects(list, rule.rule, rule.worst)) {
      verdict.doubts.push_back(fmt::format("{} was not evaluated: {}", rule.rule, rule.reason));
    } else if (rule.status == RuleStatus::kNotApplicable && contains(list, rule.rule)) {
      verdict.doubts.push_back(fmt::format("{} did not apply: {}", rule.rule, rule.reason));
    }
  }
}

Judge prepare_fail_on(const Arguments& arguments) {
  return [list = parse_list(arguments)](const Report& report, Verdict& verdict) {
    judge_fail_on(list, report, verdict);
  };
}

}  // namespace

Criterion fail_on_criterion() {
  return {.options = {{.kind = Option::Kind::kValue,
                       .name = kFailOnOption,
                       .help = "Fail on these severities, families or rules, separated by commas",
                       .value_name = "LIST"}},
          .prepare = prepare_fail_on};
}

}  // namespace hpcdiag::cli
