#include "analyzers/engine/analyze.hpp"

#include <fmt/core.h>

#include "analyzers/capture/calibration_file.hpp"
#include "analyzers/edits/patches.hpp"
#include "analyzers/engine/job_analysis.hpp"
#include "analyzers/launch/redaction.hpp"
#include "analyzers/model/fingerprint.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/symbols/excerpts.hpp"

namespace hpcdiag {
namespace {

void show_step(size_t step, Steps& steps) {
  if (step >= steps.list.size()) {
    throw InputError(fmt::format(
        "there is no step {}: the job has {}, numbered from 0. `hpcdiag report` lists them", step,
        plural(steps.list.size(), "step")));
  }
  steps.shown = step;
}

}  // namespace

Report analyze(const std::string& folder, unsigned threads, const Progress& progress,
               const std::string& calibration_file, Peers* helpers, Verify verify,
               const StepChoice& choice) {
  const CaptureIndex index = index_capture(folder);
  const std::optional<Job> manifest = read_job(folder);
  if (!manifest && index.containers == 0) {
    throw InputError(fmt::format(
        "{} is not a capture: it has no {} and no *{} file. Name a folder that `hpcdiag run` or "
        "`hpcdiag exec` wrote",
        folder, kJobFile, format::kContainerSuffix));
  }
  if (index.processes.empty() && !index.newer.empty()) {
    throw InputError(
        fmt::format("{} was written by a later hpcdiag. Read it with that version", folder));
  }
  const Job job = manifest.value_or(Job{});
  const std::optional<Calibration> calibration = find_calibration(folder, calibration_file);

  CaptureReader reader(folder, index,
                       verify == Verify::kAllTimelines ? Timelines::kRead : Timelines::kSkip,
                       {threads, helpers, progress});
  Surveyed surveyed = reader.survey();
  Plan plan = plan_job(surveyed.survey, job, choice.as_one);
  surveyed.survey.programs.clear();
  if (choice.shown) show_step(*choice.shown, plan.steps);
  Report report = JobAnalysis(reader, job, plan, calibration, std::move(surveyed.left_out))
                      .run(surveyed.survey.has_ancestry);
  reader.symbols().save_cache();
  for (std::string& note : reader.symbols().notes()) report.run.notes.push_back(std::move(note));
  set_fingerprints(report.findings);
  report.excerpts = read_excerpts(folder, report.findings);
  edits::add_patches(report.findings);
  launch::redact(report);
  return report;
}

const std::vector<RuleInfo>& rule_catalogue() {
  static const std::vector<RuleInfo> catalogue = [] {
    std::vector<RuleInfo> rules;
    for (const RegisteredRule& rule : registered_rules()) {
      rules.push_back(
          {rule.name, rule.family, rule.definition.worst, rule.definition.summary, rule.page});
    }
    return rules;
  }();
  return catalogue;
}

}  // namespace hpcdiag
