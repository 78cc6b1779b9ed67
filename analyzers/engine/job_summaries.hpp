// The summaries of a job, from those of its launches.
#pragma once

#include "analyzers/engine/plan.hpp"
#include "analyzers/model/code_times.hpp"
#include "analyzers/model/report.hpp"
#include "analyzers/model/setup.hpp"

namespace hpcdiag {

class JobSummaries {
 public:
  explicit JobSummaries(const Plan& plan);

  // Whether the launch's timelines and other details can appear in a report.
  bool draws(size_t launch) const;
  void add(size_t launch, Report report);
  // A report with the steps, the job's own summaries, and the others of the step that is shown.
  Report finish() &&;

 private:
  void add_cores(const Launch& launch, const CpuSummary& cpu);

  const Plan& plan_;
  Steps steps_;
  std::vector<bool> detailed_;  // by step
  std::vector<Report> step_reports_;
  Budget budget_;
  CodeTimes code_times_;
  Setup setup_;
  std::shared_ptr<const StackGroups> stack_groups_;  // of the last launch that was cut short
  std::optional<Builds> builds_;
  GrowthSummary growth_;
  std::optional<uint64_t> peak_bytes_;
};

}  // namespace hpcdiag
