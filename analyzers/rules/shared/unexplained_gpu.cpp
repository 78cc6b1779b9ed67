#include "analyzers/rules/shared/unexplained_gpu.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/gpus.hpp"

namespace hpcdiag::gpu {
namespace {

using enum Unused;
using Seconds = std::array<double, kUnusedKinds>;

// Of a device's span after warm-up. Copies and messages are part of a healthy job's purpose, so
// they count only towards the second.
constexpr double kLeastIdleShare = 0.25;
constexpr double kWarningUnexplainedShare = 0.5;
constexpr double kLeastUnexplainedOfJob = 0.05;
constexpr double kWarningUnexplainedOfJob = 0.2;
constexpr double kLeastUnexplainedS = 0.1;
constexpr double kLeastNamedPart = 0.1;  // of the unexplained time
constexpr size_t kMostNamedParts = 3;
constexpr double kExplainedPerSaving = 2;

struct GpuExplanation {
  std::vector<RuleName> rules;
  std::vector<Unused> kinds;  // where their faults' time shows, most directly first
};

const std::vector<GpuExplanation>& gpu_explanations() {
  static const std::vector<GpuExplanation> kAll = {
      {{"exposed-communication"}, {kCommunication}},
      {{"copy-bound", "pageable-copy"}, {kCopies, kCalls}},
      {{"managed-memory"}, {kMigrations, kHostCode, kCalls}},
      {{"blocking-gpu-call"}, {kCalls, kHostCode, kCopies}},
      {{"launch-bound", "serialized-streams"}, {kCalls, kHostCode, kQueued, kCopies}},
      {{"gpu-starved"}, {kHostCode, kMpi, kCalls, kFileIo, kUnrecorded}},
      {{"gpu-idle-on-io", "blocking-io", "small-io", "file-churn", "heavy-output"},
       {kFileIo, kHostCode, kMpi}},
      {{"gpu-shared"}, {kQueued, kCalls, kMpi, kHostCode}},
      {{"load-imbalance", "late-sender", "late-receiver", "redundant-barrier", "small-messages",
        "message-flood", "slow-transport", "no-progress", "deadlock"},
       {kMpi, kCommunication}},
      {{"unexplained-time", "interpreter-bound", "unoptimized-build", "slow-library",
        "allocation-churn", "lock-contention", "oversubscription", "bad-binding", "cpu-quota"},
       {kHostCode, kMpi, kFileIo, kCalls}},
  };
  return kAll;
}

struct UnusedWords {
  const char* kind;
  const char* where;     // follows the time
  const char* relation;  // to the call or work with most of it
  Advice advice;
};

// In the order of Unused.
constexpr std::array<UnusedWords, kUnusedKinds> kUnusedWords{{
    {"exposed-communication",
     "in communication that no computing hides",
     "in",
     {"Start collectives earlier, on a stream of their own, or send less.", nullptr,
      "Give each GPU more work, with fewer ranks."}},
    {"copy",
     "in copies and memsets with no kernel running",
     "in",
     {"Keep the data on the GPU between steps, or copy on a second stream while kernels run.",
      "Keep tensors on the GPU between steps, and copy with pin_memory and non_blocking=True.",
      "Use the program's options that keep more of the work on the GPU."}},
    {"migration",
     "around migrations of managed memory",
     "in",
     {"Move the pages ahead of their use, with cudaMemPrefetchAsync.", nullptr,
      "Choose a problem that fits into the GPU's memory."}},
    {"idle-mpi",
     "idle with the host in MPI",
     "in",
     {"Launch the kernels that need no message before the host waits in MPI.", nullptr,
      "Give each GPU more work, with fewer ranks."}},
    {"idle-io",
     "idle with the host in file I/O",
     "in",
     {"Read and write on another thread while kernels run.", nullptr,
      "Write less often, or to a faster disk."}},
    {"idle-calls",
     "idle with the host in CUDA calls",
     "in",
     {"Make fewer of these calls, or make them while kernels run.",
      "Use fewer and larger operations, or torch.compile with mode=\"reduce-overhead\".",
      "Use a larger problem or batch, so that each call does more."}},
    {"idle-host",
     "idle with the host in its own work",
     "before",
     {"Issue the GPU's next work before the host does its own, or move that to the GPU.",
      "Use fewer and larger operations, or torch.compile, so that Python keeps ahead of the GPU.",
      "Use a larger problem or batch. A second rank on the GPU can use the idle time."}},
    {"idle-unknown",
     "idle with the host's calls not recorded",
     "before",
     {"Profile again with the host's CUDA calls, to see what it did.", nullptr,
      "Profile again with the host's CUDA calls, to see what it did."}},
    {"idle-queued",
     "idle with work already queued",
     "before",
     {"Look for what this work waits for: an event, another GPU or another process. If its "
      "kernels are short, fuse them or launch them as a graph.",
      nullptr, "Check that no other job uses this GPU."}},
}};

const Value* evidence_of(const Finding& finding, std::string_view name) {
  const auto found = std::ranges::find(finding.evidence, name, &Value::Object::value_type::first);
  return found != finding.evidence.end() ? &found->second : nullptr;
}

// A warning without a figure, such as a deadlock's, explains all the time of its kinds.
double explained_s(const Finding& finding) {
  const Value* cause = evidence_of(finding, "cause");
  const auto* cause_name = cause != nullptr ? std::get_if<std::string>(&cause->data) : nullptr;
  if (cause_name != nullptr && *cause_name == "warm-up") return 0;
  const Value* observed = evidence_of(finding, "observed_s");
  const double* observed_s = observed != nullptr ? std::get_if<double>(&observed->data) : nullptr;
  if (!finding.cost.seconds && observed_s == nullptr)
    return finding.severity == Severity::kNote ? 0 : HUGE_VAL;
  return std::max(kExplainedPerSaving * finding.cost.seconds.value_or(0),
                  observed_s != nullptr ? *observed_s : 0);
}

using Explained = std::vector<std::pair<const GpuExplanation*, double>>;

// A finding counts for every rank: a straggler's explains the waiting of the others.
Explained explained_by_findings(const std::vector<Finding>& findings) {
  Explained explained;
  for (const GpuExplanation& explanation : gpu_explanations()) {
    double seconds = 0;
    for (const Finding& finding : findings)
      seconds += is_one_of(finding.rule, explanation.rules) ? explained_s(finding) : 0;
    if (seconds > 0) explained.emplace_back(&explanation, seconds);
  }
  return explained;
}

Seconds left_unexplained(Seconds left, const Explained& explained) {
  for (auto [explanation, seconds] : explained) {
    for (const Unused kind : explanation->kinds) {
      const double taken_s = std::min(seconds, left[static_cast<size_t>(kind)]);
      left[static_cast<size_t>(kind)] -= taken_s;
      seconds -= taken_s;
    }
  }
  return left;
}

double sum_of(const Seconds& seconds) {
  return std::accumulate(seconds.begin(), seconds.end(), 0.0);
}

std::string unused_text(const UnusedTime& unused, const Seconds& left, size_t kind) {
  return duration_text(left[kind]) + ' ' +
         in_terms(kUnusedWords[kind].where, unused.places[kind].terms);
}

Finding describe_unexplained(const UnusedTime& unused, const UnusedTime::OfDevice& device) {
  const Seconds& left = device.seconds;
  const double lost_s = sum_of(left);
  std::vector<size_t> kinds(kUnusedKinds);
  std::iota(kinds.begin(), kinds.end(), 0);
  std::ranges::stable_sort(kinds, std::greater(), [&](size_t kind) { return left[kind]; });

  Finding finding;
  Value::List parts;
  for (const size_t kind : kinds) {
    if (parts.size() == kMostNamedParts || left[kind] < kLeastNamedPart * lost_s) break;
    const UnusedTime::Place& at = unused.places[kind];
    const std::string where =
        at.blame.stack.empty() ? at.blame.site.function : location_text(at.blame.site);
    finding.notes.push_back(fmt::format("{}, most of all {} {}{}.", unused_text(unused, left, kind),
                                        kUnusedWords[kind].relation, at.name,
                                        where.empty() ? "" : " (" + where + ')'));
    parts.emplace_back(Value::Object{{"kind", kUnusedWords[kind].kind},
                                     {"name", Value()},
                                     {"cause", Value()},
                                     {"seconds", left[kind]}});
  }
  const UnusedTime::Place& largest = unused.places[kinds[0]];
  place(finding, largest.blame);
  if (!finding.site) {
    finding.site = largest.blame.site;
    if (finding.site->function.empty()) finding.site->function = largest.name;
  }
  const bool warns = lost_s > kWarningUnexplainedShare * device.span_s &&
                     lost_s > kWarningUnexplainedOfJob * device.wall_s;
  finding.severity = warns ? Severity::kWarning : Severity::kNote;
  finding.summary =
      fmt::format("no rule explains {} of the GPU's time, above all {}",
                  percent_text(lost_s / device.span_s), unused_text(unused, left, kinds[0]));
  finding.cost.seconds = lost_s;
  finding.cost.text = fmt::format("{} of the GPU's {} is neither computing nor explained",
                                  duration_text(lost_s), duration_text(device.span_s));
  finding.evidence = {{"kind", kUnusedWords[kinds[0]].kind},
                      {"share", lost_s / device.span_s},
                      {"gpu", true},
                      {"parts", std::move(parts)}};
  advise(finding, kUnusedWords[kinds[0]].advice, largest.terms);
  if (static_cast<Unused>(kinds[0]) == kUnrecorded && largest.terms.amd && !largest.terms.pytorch)
    finding.remedy = "rocprofv3 --runtime-trace --output-format json -- PROGRAM";
  finding.remedy_only_records = true;
  return finding;
}

}  // namespace

std::optional<Diagnosis> unexplained_gpu_time(const UnusedTime& unused,
                                              const std::vector<Finding>& findings) {
  const Explained explained = explained_by_findings(findings);
  std::optional<UnusedTime::OfDevice> worst;
  RankSet ranks;
  for (UnusedTime::OfDevice device : unused.devices) {
    device.seconds = left_unexplained(device.seconds, explained);
    const double lost_s = sum_of(device.seconds);
    const double idle_s = std::accumulate(device.seconds.begin() + static_cast<ptrdiff_t>(kMpi),
                                          device.seconds.end(), 0.0);
    const bool is_large = idle_s > kLeastIdleShare * device.span_s ||
                          lost_s > kWarningUnexplainedShare * device.span_s;
    if (!is_large || lost_s <= std::max(kLeastUnexplainedOfJob * device.wall_s, kLeastUnexplainedS))
      continue;
    ranks.add(device.rank);
    if (!worst || lost_s > sum_of(worst->seconds)) worst = device;
  }
  if (!worst) return std::nullopt;
  Diagnosis diagnosis{describe_unexplained(unused, *worst), "gpu"};
  diagnosis.finding.ranks = ranks;
  return diagnosis;
}

}  // namespace hpcdiag::gpu
