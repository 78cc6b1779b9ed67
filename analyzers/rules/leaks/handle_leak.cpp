#include <fmt/core.h>

#include <algorithm>

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/gpu/gpus.hpp"
#include "analyzers/studies/objects/kinds.hpp"
#include "analyzers/studies/objects/tally.hpp"
#include "libprobe/format/gpu.hpp"

namespace hpcdiag::rules::handle_leak {
namespace {

using format::ObjectKind;

bool is_cuda(ObjectKind kind) {
  return kind == ObjectKind::kCudaStream || kind == ObjectKind::kCudaEvent;
}

bool gpu_stopped_early(const Process& process) {
  const auto* gpu = process.record<format::GpuRecord>(0);
  return gpu != nullptr && gpu->stopped_early();
}

// PyTorch fills a pool of fixed size as streams are asked for, and then hands them out again.
bool is_pooled(const Holder& holder) {
  const std::vector<Location>& stack = holder.blame.stack;
  return holder.kind == ObjectKind::kCudaStream &&
         std::any_of(stack.begin(), stack.end(), [](const Location& frame) {
           return frame.library.starts_with("libc10_cuda");
         });
}

// Removes the persistent requests that are still active, which request-leak reports. Returns false
// if some may remain: the capture does not say which of several lines made the active ones.
bool leave_out_active(const Process& process, Symbols& symbols, std::vector<Holder>& persistent) {
  uint64_t active = 0;
  for (const Holder& holder : find_holders(process, symbols, ObjectKind::kRequest)) {
    if (format::mpi_function(holder.function).action == format::Action::kStart)
      active += holder.live;
  }
  std::erase_if(persistent, [](const Holder& holder) { return holder.live == 0; });
  uint64_t live = 0;
  for (const Holder& holder : persistent) live += holder.live;
  if (active >= live) {
    persistent.clear();
  } else if (persistent.size() == 1) {
    persistent.front().live -= active;
  }
  return active == 0 || persistent.size() <= 1;
}

class HandleLeak {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (process.lost(format::Evidence::kLifetimes) != 0) return;
    const bool final = lifetimes_are_final(process);
    if (!final && process.mpi() != nullptr) cut_short_.add(process.rank());
    for (size_t index = 0; index < format::kObjectKinds; ++index) {
      const auto kind = static_cast<ObjectKind>(index);
      if (kind == ObjectKind::kRequest || (is_cuda(kind) && gpu_stopped_early(process))) continue;
      std::vector<Holder> holders = find_holders(process, symbols, kind);
      if (kind == ObjectKind::kPersistentRequest && final && !holders.empty()) {
        counts_active_ |= !leave_out_active(process, symbols, holders);
      }
      count(process, holders, final);
    }
  }

  void merge(const HandleLeak& other) {
    live_.merge(other.live_);
    cut_short_.merge(other.cut_short_);
    counts_active_ |= other.counts_active_;
    for (const auto& [line, severity] : other.severities_) raise(line, severity);
  }

  RuleResult judge(const RunSummary& run, const gpu::Gpus* gpus) const {
    RuleResult result;
    for (const auto& [line, tally] : live_) {
      result.diagnoses.push_back(diagnose(tally, severities_.at(line)));
      if (counts_active_ && tally.kinds.contains(ObjectKind::kPersistentRequest)) {
        result.diagnoses.back().finding.notes.emplace_back(
            "This may include requests that are still active, which request-leak counts too.");
      }
    }
    if (!cut_short_.empty()) {
      result.not_evaluated =
          fmt::format("{} did not finish MPI_Finalize, so live handles might yet have been freed",
                      ranks_text(cut_short_));
    }
    if (gpus != nullptr && gpus->is_partial()) result.not_evaluated = gpus->not_recorded;
    if (!run.uses_mpi && (gpus == nullptr || gpus->devices.empty())) {
      result.not_applicable = "the job did not use MPI";
    }
    return result;
  }

 private:
  void count(const Process& process, const std::vector<Holder>& holders, bool final) {
    std::map<Location, uint64_t> live_by_line;
    for (const Holder& holder : holders) live_by_line[holder.blame.site] += holder.live;
    for (const Holder& holder : holders) {
      // Frameworks make large pools of streams and events at once, and leave them to the exit.
      const bool cuda = is_cuda(holder.kind);
      const bool repeated =
          keeps_making(process, holder, cuda ? 0 : live_by_line[holder.blame.site]);
      if (holder.live == 0 || is_pooled(holder) || !(repeated || (final && !cuda))) continue;
      live_.add(holder, process.rank(), holder.live);
      const Severity if_repeated = final ? Severity::kError : Severity::kWarning;
      raise(holder.blame.site, repeated ? if_repeated : Severity::kNote);
    }
  }

  void raise(const Location& line, Severity severity) {
    Severity& held = severities_.try_emplace(line, severity).first->second;
    held = std::max(held, severity);
  }

  static Diagnosis diagnose(const Tally& tally, Severity severity) {
    std::vector<std::string> counts;
    std::vector<std::string> releases;
    for (const auto& [kind, objects] : tally.kinds) {
      counts.push_back(plural(objects, words_for(kind).one, words_for(kind).many));
      releases.emplace_back(words_for(kind).release);
    }
    const auto commonest =
        std::max_element(tally.kinds.begin(), tally.kinds.end(),
                         [](const auto& a, const auto& b) { return a.second < b.second; });
    const ObjectKind kind = commonest->first;
    const char* never = kind == ObjectKind::kMessage ? "never received" : "never freed";

    Finding finding = tally.finding(severity);
    finding.summary =
        fmt::format("{} from {} {} {}", list_text(counts), tally.functions_text(),
                    tally.count == 1 ? "was" : "were",
                    severity == Severity::kWarning ? "still live when the job stopped" : never);
    finding.evidence.emplace_back("kind", std::string(words_for(kind).one));
    if (kind == ObjectKind::kMessage) {
      finding.cost.text = "their data is never delivered, and MPI holds it until the job ends";
      finding.fix = "Receive every matched message with MPI_Mrecv or MPI_Imrecv.";
      finding.workaround = kOnlyAuthorsCanFix;
    } else if (severity == Severity::kNote) {
      finding.cost.text = "little, as long as they are made only once";
      finding.fix = fmt::format("Call {} before MPI_Finalize.", list_text(releases));
      finding.workaround = kHarmless;
    } else {
      finding.cost.text =
          fmt::format("up to {} on one rank; each holds memory, and {} fails when it runs out",
                      count_text(tally.largest), is_cuda(kind) ? "CUDA" : "MPI");
      finding.fix =
          fmt::format("Call {} when each has been used, or make one before the loop and reuse it.",
                      list_text(releases));
      finding.workaround = kRestartFromCheckpoints;
    }
    if (const std::string library = tally.library(); !library.empty()) {
      finding.fix = fmt::format(
          "{} made {} for this line: release what the line sets up with that library's own destroy "
          "or close call.",
          library, tally.count == 1 ? "it" : "them");
    }
    // If some were freed, the fault is a path that goes past the call that frees them.
    if (kind != ObjectKind::kMessage && tally.candidates.empty() && tally.count == tally.created) {
      finding.repair = {Repair::Kind::kRelease, *tally.functions.begin(),
                        std::string(words_for(kind).release)};
    }
    return {finding, std::string(words_for(kind).many)};
  }

  Tallies live_;
  std::map<Location, Severity> severities_;
  RankSet cut_short_;
  bool counts_active_ = false;
  HPCDIAG_FIELDS(live_, severities_, cut_short_, counts_active_)
};

}  // namespace

Rule define() {
  return {.judge = judged_by<&HandleLeak::judge>(),
          .worst = Severity::kError,
          .summary = "Communicators, datatypes or other handles were made and never freed",
          .evidence = {format::Evidence::kLifetimes}};
}

}  // namespace hpcdiag::rules::handle_leak
