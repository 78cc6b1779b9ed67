// The result of analysing a capture: all that a report can show.
#pragma once

#include <memory>

#include "analyzers/model/budget.hpp"
#include "analyzers/model/builds.hpp"
#include "analyzers/model/calibration.hpp"
#include "analyzers/model/children.hpp"
#include "analyzers/model/clocks.hpp"
#include "analyzers/model/cpu.hpp"
#include "analyzers/model/efficiency.hpp"
#include "analyzers/model/excerpts.hpp"
#include "analyzers/model/gate_result.hpp"
#include "analyzers/model/gpu_summary.hpp"
#include "analyzers/model/hot_code.hpp"
#include "analyzers/model/io.hpp"
#include "analyzers/model/loops.hpp"
#include "analyzers/model/memory.hpp"
#include "analyzers/model/mpi.hpp"
#include "analyzers/model/profile.hpp"
#include "analyzers/model/regions.hpp"
#include "analyzers/model/run.hpp"
#include "analyzers/model/steps.hpp"
#include "analyzers/model/suppressed.hpp"
#include "analyzers/model/timeline.hpp"

namespace hpcdiag {

struct CodeTimes;
struct Setup;
struct StackGroups;

struct Report {
  RunSummary run;
  std::vector<Finding> findings;  // worst first
  std::vector<RuleOutcome> rules;
  Excerpts excerpts;

  Steps steps;
  // With several steps, the `run` and the summaries of each one's longest launch. The job's own
  // summaries are then only those that cover all steps: budget, builds, growth and peak memory.
  std::vector<Report> step_reports;
  const Report& of_step(size_t step) const {
    return step < step_reports.size() ? step_reports[step] : *this;
  }

  // The studies' summaries. An optional one is unset if the job had no such thing.
  Children children;
  Clocks clocks;
  CpuSummary cpu;
  GrowthSummary growth;
  IoSummary io;
  MemorySummary memory;
  MessageCurve message_curve;
  MpiSummary mpi;
  Traffic traffic;
  std::optional<Budget> budget;
  std::optional<Builds> builds;
  std::optional<Calibration> calibration;
  std::optional<Efficiency> efficiency;
  std::optional<GpuSummary> gpu;
  std::optional<HeapSummary> heap;
  std::optional<LoopSummary> loops;
  std::optional<HotCode> hot_code;
  std::optional<ProfileSummary> profile;
  std::optional<RegionsSummary> regions;
  std::optional<TimelineSummary> timeline;
  std::shared_ptr<const StackGroups> stack_groups;  // null unless the job was cut short

  // Only comparisons of runs read these. Null if no process was recorded.
  std::shared_ptr<const CodeTimes> code_times;
  std::shared_ptr<const Setup> setup;

  // Set by analyzers/policy.
  Suppressed suppressed;
  RunVerdict verdict;
};

}  // namespace hpcdiag
