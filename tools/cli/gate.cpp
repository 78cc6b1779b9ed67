#include "tools/cli/gate.hpp"

#include "reports/report.hpp"
#include "tools/cli/support/error.hpp"
#include "tools/cli/support/system.hpp"

namespace hpcdiag::cli {
namespace {

std::string in_one_line(Words reasons) {
  for (std::string& reason : reasons) {
    if (reason.ends_with('.')) reason.pop_back();
  }
  return reports::terminal_safe(join(reasons, "; "));
}

}  // namespace

int Verdict::exit_status() const {
  if (!failures.empty()) return kExitFinding;
  return doubts.empty() ? kExitClean : kExitCannotVouch;
}

std::string Verdict::line() const {
  if (exit_status() == kExitClean) return "check passed: " + in_one_line(passes) + "\n";
  if (failures.empty()) return "check cannot vouch for this run: " + in_one_line(doubts) + "\n";
  return "check failed: " + in_one_line(failures) +
         (doubts.empty() ? "" : ". There may be more: " + in_one_line(doubts)) + "\n";
}

std::vector<Option> Gate::options() {
  std::vector<Option> options;
  for (const Criterion& criterion : all_criteria()) {
    options.insert(options.end(), criterion.options.begin(), criterion.options.end());
  }
  return options;
}

Gate::Gate(const Arguments& arguments) {
  for (const Criterion& criterion : all_criteria()) {
    if (Judge judge = criterion.prepare(arguments)) judges_.push_back(std::move(judge));
  }
}

Verdict Gate::judge(const Report& report) const {
  Verdict verdict;
  for (const Judge& judge : judges_) judge(report, verdict);
  if (const std::string failure = report.run.failure(); !failure.empty()) {
    verdict.doubts.push_back(failure + ", so it may have stopped short of its work");
  }
  if (!report.run.complete) {
    // It is also why rules lost their evidence, so it stands for their doubts.
    verdict.doubts = {"the capture is incomplete"};
    verdict.doubts.insert(verdict.doubts.end(), report.run.problems.begin(),
                          report.run.problems.end());
  }
  return verdict;
}

}  // namespace hpcdiag::cli
