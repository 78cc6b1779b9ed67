#include "analyzers/policy/stopped.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/endings.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/stack_groups.hpp"
#include "analyzers/model/wording.hpp"

namespace hpcdiag {
namespace {

const Finding* worst_of(const Report& report, std::string_view rule) {
  const auto found = std::ranges::find(report.findings, rule, &Finding::rule);
  return found == report.findings.end() || found->severity == Severity::kNote ? nullptr : &*found;
}

std::string at_text(const Finding& finding) {
  return finding.site ? " at " + location_text(*finding.site) : "";
}

}  // namespace

std::string stopped_text(const Report& report) {
  const StackGroups* stacks = report.stack_groups.get();
  const Finding* deadlock = worst_of(report, "deadlock");
  const Finding* stuck = worst_of(report, "stuck-rank");
  const std::string stop = stacks != nullptr ? stacks->stopped_by : "";
  const Finding* failure = failed_finding(report);
  const bool failed = failure != nullptr && failure != deadlock && failure != stuck;
  // With no groups, that rank is known to have failed first.
  if (failed && stacks == nullptr) return "";
  if (failed && is_one_of(failure->rule, {"aborted", "out-of-memory"})) return "";
  const std::string then = stop.empty() ? "" : ", and was stopped by " + stop;
  if (deadlock != nullptr) return "The job hung in a deadlock" + at_text(*deadlock) + then;
  if (stuck != nullptr) {
    return fmt::format("The job was stuck on {}{}{}", ranks_text(stuck->ranks), at_text(*stuck),
                       then);
  }
  if (stop.empty()) return "";
  std::string text = opening_text(*stacks);
  text.pop_back();  // its full stop
  return text;
}

}  // namespace hpcdiag
