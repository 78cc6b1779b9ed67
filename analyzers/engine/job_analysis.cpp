#include "analyzers/engine/job_analysis.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/engine/judging.hpp"
#include "analyzers/model/wording.hpp"

namespace hpcdiag {
namespace {

// No launch has this fault by itself, so no change to one launch line is the remedy.
void blame_concurrency(Finding& finding) {
  finding.notes.emplace_back("These launches ran at the same time, and none has this by itself.");
  finding.workaround =
      "Give each launch its own cores and GPUs, as `srun --exact` does, or run them one after "
      "another.";
  if (finding.launch_edit) finding.fix = finding.workaround;
  finding.launch_edit.reset();
}

// A signal that stopped the job is not why an earlier launch of it ended.
Job as_seen_by(const Launch& launch, Job job, const Plan& plan) {
  constexpr uint64_t kLongestShutdownNs = 10'000'000'000;
  if (!plan.is_one_launch && job.start_unix_ns && job.wall_s &&
      launch.end_ns + kLongestShutdownNs < *job.start_unix_ns + whole_ns(*job.wall_s)) {
    job.signal.reset();
  }
  return job;
}

// Takes the account of a serial step's failure out of `result`. It is an error only if the script
// ended with it. Scripts also try a short command to see whether it fails, as with `python -c
// "import numpy"`.
RuleResult take_failures(RuleResult& result, const Launch& launch, const Job& job,
                         const Plan& plan) {
  constexpr double kLongestTrialS = 1;
  const bool job_failed = job.exit_status.value_or(0) != 0;
  const bool was_last = std::ranges::none_of(
      plan.launches, [&](const Launch& other) { return other.start_ns > launch.end_ns; });
  const bool may_be_trial = launch.ending.starts_with("exited") && launch.span_s() < kLongestTrialS;
  RuleResult failures;
  for (const Diagnosis& diagnosis : result.diagnoses) {
    if (!diagnosis.finding.ended_job || (may_be_trial && !job_failed)) continue;
    Finding& finding = failures.diagnoses.emplace_back(diagnosis).finding;
    if (job_failed && was_last) continue;
    finding.ended_job = false;
    finding.severity = Severity::kWarning;
    finding.notes.emplace_back("The script went on after this step.");
  }
  std::erase_if(result.diagnoses, [](const Diagnosis& each) { return each.finding.ended_job; });
  return failures;
}

}  // namespace

JobAnalysis::JobAnalysis(CaptureReader& reader, const Job& job, const Plan& plan,
                         const std::optional<Calibration>& calibration, Completeness left_out)
    : reader_(reader),
      job_(job),
      plan_(plan),
      calibration_(calibration),
      whole_(std::move(left_out)),
      summaries_(plan) {}

Report JobAnalysis::start_report(const Completeness& seen, double wall_s, uint64_t start_ns) const {
  Report report;
  report.calibration = calibration_;
  Job part;
  part.command = job_.command;
  part.hosts = job_.hosts;
  part.diagnosis = job_.diagnosis;
  part.wall_s = wall_s;
  part.start_unix_ns = start_ns;
  seen.finish({}, part, report.run);
  return report;
}

JobAnalysis::Together JobAnalysis::judge_together(const std::vector<size_t>& launches) {
  Together together;
  std::vector<uint32_t> places;
  uint64_t end_ns = 0;
  for (const size_t number : launches) {
    const Launch& launch = plan_.launches[number];
    places.insert(places.end(), launch.places.begin(), launch.places.end());
    end_ns = std::max(end_ns, launch.end_ns);
    if (std::ranges::find(together.steps, *launch.step) == together.steps.end()) {
      together.steps.push_back(*launch.step);
    }
  }
  Accumulators states = reader_.read(places);
  const uint64_t start_ns = plan_.launches[launches.front()].launched_ns;
  Report report = start_report(states.completeness, to_seconds(end_ns - start_ns), start_ns);
  together.results = judge(states, job_, report);
  together.is_reported.resize(together.results.size());
  return together;
}

void JobAnalysis::analyse(size_t number, Together* together) {
  const Launch& launch = plan_.launches[number];
  Accumulators states = reader_.read(launch);
  if (summaries_.draws(number)) states.draw(reader_.symbols());
  if (!launch.step) return whole_.merge(states.completeness);

  Report report = start_report(states.completeness, launch.wall_s(), launch.launched_ns);
  report.run.waited_for_steps_s = launch.waited_s;
  if (plan_.is_one_launch && launch.gated) {
    Completeness whole = whole_;
    whole.merge(states.completeness);
    report.run = {};
    whole.finish(reader_.index(), job_, report.run);
  }

  std::set<size_t> shared;  // rules whose findings are those of all the concurrent launches
  const Job job = as_seen_by(launch, job_, plan_);
  std::vector<RuleResult> results = judge(states, job, report, [&](size_t rule, RuleResult& own) {
    const Scope scope = registered_rules()[rule].definition.scope;
    if (scope == Scope::kConcurrent && (launch.serial || !launch.gated)) {
      own = {.not_applicable = "a script's serial steps are not checked for it"};
    }
    if (together == nullptr || scope == Scope::kLaunch) return;
    const RuleResult& joint = together->results[rule];
    if (scope == Scope::kConnected) {
      if (joint.not_evaluated.empty() && joint.diagnoses.empty()) own.not_evaluated.clear();
    } else if (joint.diagnoses.empty() || own.diagnoses.empty()) {
      own = joint;
      shared.insert(rule);
    } else {
      together->is_reported[rule] = true;
    }
  });
  if (launch.gated) {
    whole_.merge(states.completeness);
    for (const std::string& problem : start_report(states.completeness, 0, 0).run.problems)
      steps_by_problem_[problem].insert(*launch.step);
  }

  const bool has_parallel = std::ranges::any_of(
      plan_.steps.list, [](const StepSummary& it) { return it.uses_mpi || it.threaded_or_gpu; });
  const Judged judged{{*launch.step},
                      states.completeness.uses(),
                      launch.gated || !has_parallel,
                      launch.gated,
                      plan_.steps.several() && launch.wall_s() > 0
                          ? std::min(launch.share_s / launch.wall_s(), 1.0)
                          : 1};
  for (size_t rule = 0; rule < results.size(); ++rule) {
    if (launch.serial && !launch.ending.empty()) {
      totals_.add(rule, take_failures(results[rule], launch, job_, plan_),
                  {.steps = judged.steps, .may_pass = false}, plan_.steps);
    }
    // What else a killed or failed helper did says little, and must not fail the job.
    if (shared.contains(rule) || (!launch.gated && !launch.ending.empty())) {
      results[rule].diagnoses.clear();
    }
    totals_.add(rule, std::move(results[rule]), judged, plan_.steps);
  }
  summaries_.add(number, std::move(report));
}

void JobAnalysis::name_failed_steps(RunSummary& run) const {
  for (std::string& problem : run.problems) {
    const auto found = steps_by_problem_.find(problem);
    if (found == steps_by_problem_.end() || !plan_.steps.several()) continue;
    const size_t others = found->second.size() - 1;
    problem = fmt::format("in {}{}, {}", plan_.steps.label(*found->second.begin()),
                          others > 0 ? " and " + plural(others, "other") : "", problem);
  }
}

Report JobAnalysis::run(bool has_ancestry) && {
  std::vector<bool> is_done(plan_.launches.size());
  for (const std::vector<size_t>& launches : plan_.concurrent) {
    Together together = judge_together(launches);
    for (const size_t number : launches) {
      analyse(number, &together);
      is_done[number] = true;
    }
    for (size_t rule = 0; rule < together.results.size(); ++rule) {
      if (registered_rules()[rule].definition.scope != Scope::kConcurrent) continue;
      RuleResult& joint = together.results[rule];
      if (together.is_reported[rule] || joint.diagnoses.empty()) continue;
      for (Diagnosis& diagnosis : joint.diagnoses) blame_concurrency(diagnosis.finding);
      totals_.add(rule, std::move(joint), {together.steps}, plan_.steps);
    }
  }
  for (size_t number = 0; number < is_done.size(); ++number) {
    const Launch& launch = plan_.launches[number];
    if (!is_done[number] && (launch.step || launch.gated)) analyse(number, nullptr);
  }

  Report report;
  if (plan_.steps.list.empty()) {
    report.calibration = calibration_;
    whole_.finish(reader_.index(), job_, report.run);
    Accumulators nothing;
    std::vector<RuleResult> results = judge(nothing, job_, report);
    for (size_t rule = 0; rule < results.size(); ++rule) {
      totals_.add(rule, std::move(results[rule]), {}, plan_.steps);
    }
  } else {
    report = std::move(summaries_).finish();
    whole_.note_serial_steps();
  }
  Job job = job_;
  if (!plan_.steps.list.empty() && !plan_.is_one_launch) job.wall_s = plan_.wall_s;
  std::string transport = std::move(report.run.transport);  // of the step that is shown
  for (const Report& step : report.step_reports) {
    if (transport.empty()) transport = step.run.transport;
  }
  report.run = {};
  const Incomplete incomplete = whole_.finish(reader_.index(), job, report.run);
  report.run.transport = std::move(transport);
  name_failed_steps(report.run);

  const bool has_script = has_ancestry && !plan_.is_one_launch && !plan_.steps.list.empty();
  for (size_t rule = 0; has_script && rule < registered_rules().size(); ++rule) {
    if (const auto judge_steps = registered_rules()[rule].definition.judge_steps) {
      totals_.add(rule, judge_steps(report), {.steps = {}, .may_pass = false}, plan_.steps);
    }
  }
  std::move(totals_).finish(incomplete, whole_.uses(), report);
  return report;
}

}  // namespace hpcdiag
