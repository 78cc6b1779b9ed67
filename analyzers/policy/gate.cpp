#include "analyzers/policy/gate.hpp"

#include <fmt/format.h>

#include "analyzers/model/causes.hpp"
#include "analyzers/model/endings.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/memory.hpp"
#include "analyzers/model/suppressed.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/policy/coverage.hpp"
#include "analyzers/policy/stopped.hpp"

namespace hpcdiag {
namespace {

bool selects(const Gate& gate, const Report& report, const std::string& rule, Severity severity) {
  const auto outcome = std::find_if(report.rules.begin(), report.rules.end(),
                                    [&](const RuleOutcome& each) { return each.rule == rule; });
  return std::any_of(gate.fail_on.begin(), gate.fail_on.end(), [&](const std::string& item) {
    const std::optional<Severity> least = parse_severity(item);
    return least ? severity >= *least
                 : item == rule || (outcome != report.rules.end() && item == outcome->family);
  });
}

void judge_findings(const Gate& gate, const Report& report, GateResult& result) {
  for (size_t index = 0; index < report.findings.size(); ++index) {
    const Finding& finding = report.findings[index];
    if (selects(gate, report, finding.rule, finding.severity)) result.findings.push_back(index);
  }
  const std::string selection = fmt::format("--fail-on {}", fmt::join(gate.fail_on, ","));
  if (const size_t count = result.findings.size(); count > 0) {
    result.failures.push_back(fmt::format("{} under {}", plural(count, "finding"), selection));
  } else {
    const size_t others = report.findings.size();
    result.passes.push_back(fmt::format("no finding under {}{}", selection,
                                        others > 0 ? fmt::format(" ({} outside it)", others) : ""));
  }
}

void judge_growth(double limit, const Report& report, GateResult& result) {
  const GrowthSummary& growth = report.growth;
  const std::string allowed = "--max-growth " + bytes_text(limit);
  if (!growth.largest || !growth.unjudged.empty()) {
    result.inconclusive.emplace_back(
        "--max-growth cannot be judged: the run was too short to tell growth from warm-up, or its "
        "memory was not sampled");
  }
  if (!growth.largest) return;
  const auto bytes = static_cast<double>(growth.largest->bytes);
  if (bytes <= limit) {
    result.passes.push_back(
        fmt::format("growth after warm-up was at most {}, within {}", bytes_text(bytes), allowed));
    return;
  }
  result.failures.push_back(fmt::format("rank {} grew by {} after warm-up, over {}",
                                        growth.largest->rank, bytes_text(bytes), allowed));
  for (size_t index = 0; index < report.findings.size(); ++index) {
    if (report.findings[index].rule == "memory-growth") result.findings.push_back(index);
  }
}

size_t rules_with(const Report& report, RuleStatus status) {
  return std::count_if(report.rules.begin(), report.rules.end(),
                       [&](const RuleOutcome& outcome) { return outcome.status == status; });
}

// That a job did not fail says nothing of how it ran.
size_t rules_judged(const Report& report) {
  return std::ranges::count_if(report.rules, [](const RuleOutcome& outcome) {
    return outcome.status == RuleStatus::kFound ||
           (outcome.status == RuleStatus::kPassed && outcome.family != "failure");
  });
}

void judge_evidence(const Gate& gate, const Report& report, GateResult& result) {
  std::vector<std::string>& inconclusive = result.inconclusive;
  if (!report.run.complete) {
    // This is also why rules lost their evidence, so their reasons are left out.
    inconclusive = {"the capture is incomplete"};
    inconclusive.insert(inconclusive.end(), report.run.problems.begin(), report.run.problems.end());
    return;
  }
  if (const std::string failure = report.run.failure(); !failure.empty()) {
    inconclusive.push_back(failure + ", so it may have stopped short of its work");
  }
  for (const RuleOutcome& rule : report.rules) {
    const bool selected = selects(gate, report, rule.rule, rule.worst);
    if (selected && rule.status == RuleStatus::kNotEvaluated) {
      inconclusive.push_back(fmt::format("{} was not evaluated: {}", rule.rule, rule.reason));
    } else if (selected && rule.status == RuleStatus::kFound && !rule.reason.empty()) {
      // Accepting what it found must not pass what it could not see.
      inconclusive.push_back(
          fmt::format("{} was evaluated only in part: {}", rule.rule, rule.reason));
    } else if (rule.status == RuleStatus::kNotApplicable && is_one_of(rule.rule, gate.fail_on)) {
      inconclusive.push_back(fmt::format("{} did not apply: {}", rule.rule, rule.reason));
    }
  }
  // A job that no rule applies to has hidden nothing, and must not fail for being quick.
  if (rules_judged(report) == 0 && rules_with(report, RuleStatus::kNotEvaluated) > 0) {
    inconclusive.emplace_back("no rule could be judged");
  }
}

std::vector<std::string> counts_of(const std::vector<Cause>& causes) {
  std::vector<std::string> counts;
  for (const Severity severity : {Severity::kError, Severity::kWarning, Severity::kNote}) {
    const auto count = std::count_if(causes.begin(), causes.end(), [&](const Cause& cause) {
      return cause.severity == severity;
    });
    if (count > 0) counts.push_back(plural(count, severity_name(severity)));
  }
  return counts;
}

std::string ending_text(const Report& report) {
  const Finding* failure = failed_finding(report);
  if (const std::string* stop = stop_problem(report);
      stop != nullptr &&
      (failure == nullptr || (stop->starts_with(kStoppedBy) && failure->rule != "aborted"))) {
    return static_cast<char>(std::toupper(stop->front())) + stop->substr(1);
  }
  const std::string at = failure->site ? ", at " + location_text(*failure->site) : "";
  if (report.steps.several() && report.run.exit_status == 0 && !failure->steps.empty()) {
    return fmt::format("The script ended well, but {} failed on {}{}",
                       report.steps.label(failure->steps.front()), ranks_text(failure->ranks), at);
  }
  return fmt::format("The job failed on {}{}", ranks_text(failure->ranks), at);
}

Headline headline_of(const Report& report, const GateResult& gate) {
  using Status = Headline::Status;
  const std::vector<Cause> causes = find_causes(report);
  Severity worst = Severity::kNote;
  for (const Cause& cause : causes) worst = std::max(worst, cause.severity);
  std::vector<std::string> counts = counts_of(causes);
  const std::string tally = list_text(counts);
  if (!report.suppressed.entries.empty()) counts.push_back(suppressed_text(report.suppressed));
  const std::string in_brackets = counts.empty() ? "" : " (" + list_text(counts) + ')';

  const bool is_inconclusive = gate.outcome() == GateResult::Outcome::kInconclusive;
  if (const std::string stopped = stopped_text(report);
      !stopped.empty() || ending_is_known(report)) {
    const Status found = worst == Severity::kError ? Status::kError : Status::kWarning;
    return {is_inconclusive ? Status::kInconclusive : found,
            (stopped.empty() ? ending_text(report) : stopped) + in_brackets};
  }
  if (is_inconclusive) {
    const size_t more = report.run.complete ? gate.inconclusive.size() - 1 : 0;
    return {Status::kInconclusive,
            fmt::format("Inconclusive: {}{}{}",
                        report.run.complete ? gate.inconclusive.front() : "the run is incomplete",
                        more > 0 ? ", and " + plural(more, "more reason") : "", in_brackets)};
  }
  const std::string incomplete = report.run.complete ? "" : ", in an incomplete run";
  if (worst != Severity::kNote) {
    return {worst == Severity::kError ? Status::kError : Status::kWarning, tally + incomplete};
  }
  if (gate.outcome() == GateResult::Outcome::kFailed) {
    return {Status::kWarning, "Failed: " + list_text(gate.failures) + incomplete};
  }
  if (rules_judged(report) == 0) {
    return {Status::kPartial,
            "Nothing to check: the whole job was seen, and no rule applies to it"};
  }
  const std::string text =
      fmt::format("No problem found{}: {}", in_brackets, coverage_text(report));
  const size_t unjudged = rules_with(report, RuleStatus::kNotEvaluated);
  if (unjudged == 0) return {Status::kClean, text};
  return {Status::kPartial,
          fmt::format("{}; {} could not be judged", text, plural(unjudged, "rule"))};
}

}  // namespace

void judge_run(const Gate& gate, Report& report) {
  GateResult result;
  judge_findings(gate, report, result);
  if (gate.max_growth_bytes) judge_growth(*gate.max_growth_bytes, report, result);
  judge_evidence(gate, report, result);
  Headline headline = headline_of(report, result);
  report.verdict = {std::move(result), std::move(headline)};
}

}  // namespace hpcdiag
