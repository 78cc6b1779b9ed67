#include "analyzers/engine/job_summaries.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hpcdiag {
namespace {

constexpr size_t kMostDetailedSteps = 6;
constexpr const char* kBetweenSteps = "between steps";

// What the table of steps, the remedies and `diff` need.
Report without_details(Report full) {
  Report kept;
  kept.run = std::move(full.run);
  kept.cpu = std::move(full.cpu);
  kept.mpi = std::move(full.mpi);
  kept.hot_code = std::move(full.hot_code);
  kept.memory.peak_resident_bytes = full.memory.peak_resident_bytes;
  return kept;
}

void add_builds(const Builds& launch, Builds& job) {
  job.programs.insert(launch.programs.begin(), launch.programs.end());
  for (const auto& [name, ids] : launch.ids) job.ids[name].insert(ids.begin(), ids.end());
  job.unidentified |= launch.unidentified;
}

Budget budget_of(const Launch& launch, const Report& report) {
  if (report.budget) return *report.budget;
  Budget unknown;
  unknown.wall_s = launch.wall_s();
  unknown.add(TimeKind::kUnknown, "", unknown.wall_s);
  return unknown;
}

}  // namespace

JobSummaries::JobSummaries(const Plan& plan)
    : plan_(plan),
      steps_(plan.steps),
      detailed_(steps_.list.size()),
      step_reports_(steps_.list.size()) {
  std::vector<size_t> by_time(steps_.list.size());
  std::iota(by_time.begin(), by_time.end(), 0);
  std::ranges::stable_sort(by_time, std::greater(), [&](size_t step) {
    return std::pair(step == steps_.shown, steps_.list[step].wall_s);
  });
  by_time.resize(std::min(by_time.size(), kMostDetailedSteps));
  for (const size_t step : by_time) detailed_[step] = true;
}

bool JobSummaries::draws(size_t launch) const {
  const std::optional<size_t> step = plan_.launches[launch].step;
  return step && detailed_[*step] && plan_.longest[*step] == launch;
}

void JobSummaries::add_cores(const Launch& launch, const CpuSummary& cpu) {
  uint32_t used = 0;
  uint32_t held = 0;
  for (const HostCpu& host : cpu.hosts) {
    uint32_t threads = 0;
    for (const RankPlace& place : host.places) threads += std::max(place.threads, 1U);
    if (host.cpus > 0) threads = std::min(threads, host.cpus);
    used += threads;
    held += host.allocated && host.cores > 0 ? host.cores : threads;
  }
  // Forked workers are not in the hosts' places.
  const double busy = launch.wall_s() > 0 ? to_seconds(launch.cpu_ns) / launch.span_s() : 0;
  constexpr double kMostCores = 1e9;
  used = std::max({used, static_cast<uint32_t>(std::min(std::round(busy), kMostCores)),
                   cpu.hosts.empty() ? static_cast<uint32_t>(launch.ranks) : 1U});
  uint32_t& cores = steps_.list[*launch.step].cores;
  cores = std::max(cores, used);
  steps_.held_cores = std::max({steps_.held_cores, held, used});
}

void JobSummaries::add(size_t number, Report report) {
  const Launch& launch = plan_.launches[number];
  StepSummary& step = steps_.list[*launch.step];
  add_cores(launch, report.cpu);
  const Budget budget = budget_of(launch, report);
  if (!step.budget) step.budget.emplace().wall_s = step.wall_s;
  step.budget->append(budget);
  if (budget.wall_s > 0) budget_.append(budget, launch.share_s / budget.wall_s);
  if (report.code_times) code_times_.append(*report.code_times, launch.share_s / budget.wall_s);
  if (report.setup) setup_.merge(*report.setup);
  if (report.stack_groups && (launch.gated || !stack_groups_)) stack_groups_ = report.stack_groups;

  if (launch.gated) {
    if (report.builds) add_builds(*report.builds, builds_ ? *builds_ : builds_.emplace());
    peak_bytes_ = std::max(peak_bytes_, report.memory.peak_resident_bytes);
    growth_.unjudged.merge(report.growth.unjudged);
    const std::optional<RankGrowth>& grown = report.growth.largest;
    if (grown && (!growth_.largest || grown->bytes > growth_.largest->bytes)) {
      growth_.largest = grown;
    }
  }
  if (plan_.longest[*launch.step] != number) return;
  if (!plan_.is_one_launch) report.setup.reset();  // only the job's has its secrets masked
  step_reports_[*launch.step] =
      draws(number) ? std::move(report) : without_details(std::move(report));
}

Report JobSummaries::finish() && {
  Report job = steps_.several() ? step_reports_[steps_.shown] : std::move(step_reports_.front());
  for (StepSummary& step : steps_.list) step.budget->sort();
  if (!plan_.is_one_launch) {
    budget_.wall_s = plan_.wall_s;
    budget_.add(TimeKind::kUnknown, "", steps_.between_s, kBetweenSteps);
    budget_.sort();
    job.budget = std::move(budget_);
    job.code_times = std::make_shared<const CodeTimes>(std::move(code_times_));
    job.setup = std::make_shared<const Setup>(std::move(setup_));
  }
  if (steps_.several()) {
    job.builds = std::move(builds_);
    job.growth = std::move(growth_);
    if (peak_bytes_) job.memory.peak_resident_bytes = peak_bytes_;
    job.step_reports = std::move(step_reports_);
  }
  job.stack_groups = std::move(stack_groups_);
  job.steps = std::move(steps_);
  return job;
}

}  // namespace hpcdiag
