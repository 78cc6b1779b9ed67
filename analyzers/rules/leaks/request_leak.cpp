#include <fmt/core.h>

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/request_advice.hpp"

namespace hpcdiag::rules::request_leak {
namespace {

// BLACS completes a send during a later one, and its last in blacs_exit, which few programs call.
bool is_last_blacs_send(const Tally& tally) {
  if (tally.blame.stack.empty() || tally.largest > 1 || tally.count > tally.ranks.size())
    return false;
  const Location& caller = tally.blame.stack.front();
  return caller.function.starts_with("BI_") || caller.library.find("blacs") != std::string::npos ||
         caller.library.find("scalapack") != std::string::npos;
}

class RequestLeak {
 public:
  void visit(const Process& process, Symbols& symbols) {
    if (process.mpi() == nullptr) return;
    const bool final = lifetimes_are_final(process);
    // A lost completion would look like a leak.
    const bool trusted = process.lost(format::Evidence::kLifetimes) == 0;
    if (!final) cut_short_.add(process.rank());
    unseen_ += process.mpi()->unseen_requests;
    for (const Holder& holder : find_holders(process, symbols, format::ObjectKind::kRequest)) {
      if (final && trusted) leaked_.add(holder, process.rank(), holder.live);
      freed_active_.add(holder, process.rank(), holder.freed_active);
    }
  }

  void merge(const RequestLeak& other) {
    leaked_.merge(other.leaked_);
    freed_active_.merge(other.freed_active_);
    cut_short_.merge(other.cut_short_);
    unseen_ += other.unseen_;
  }

  RuleResult judge(const BarrierLines& barriers) const {
    RuleResult result;
    for (const auto& [line, tally] : leaked_)
      result.diagnoses.push_back({leak(tally, barriers), "requests"});
    for (const auto& [line, tally] : freed_active_) {
      if (leaked_.find(line) == nullptr) result.diagnoses.push_back({freed_early(tally)});
    }
    if (!cut_short_.empty()) {
      result.not_evaluated = fmt::format(
          "{} did not finish MPI_Finalize, so live requests may have been merely pending",
          ranks_text(cut_short_));
    } else if (unseen_ != 0) {
      result.not_evaluated = unseen_text();
    }
    return result;
  }

 private:
  std::string unseen_text() const {
    return fmt::format("{} ended without being seen to start, so some MPI calls bypass hpcdiag",
                       plural(unseen_, "request"));
  }

  Finding leak(const Tally& tally, const BarrierLines& barriers) const {
    Finding finding = tally.finding(Severity::kError);
    finding.summary =
        fmt::format("{} {} {} never completed", count_text(tally.count), tally.functions_text(),
                    tally.count == 1 ? "request was" : "requests were");
    finding.cost.text =
        "MPI holds each one until the job ends, and its buffer is never known to be safe to use";
    finding.fix = completion_advice(tally, barriers);
    finding.repair = completion_repair(tally);
    // Restarting bounds only a leak that grows with the run.
    finding.workaround = tally.largest > 1 ? kRestartFromCheckpoints : kOnlyAuthorsCanFix;
    if (is_last_blacs_send(tally)) {
      finding.severity = Severity::kNote;
      finding.cost.text = "little: BLACS leaves only its last send open";
      finding.fix = "Call blacs_exit(1) before MPI_Finalize.";
      finding.workaround = kHarmless;
    }
    if (const Tally* freed = freed_active_.find(tally.blame.site)) {
      finding.notes.push_back(fmt::format("This line also made {} freed while still active.",
                                          plural(freed->count, "receive")));
      finding.evidence.emplace_back("freed_active", freed->count);
    }
    if (unseen_ != 0) finding.notes.push_back(unseen_text() + ": the count may be off.");
    return finding;
  }

  static Finding freed_early(const Tally& tally) {
    Finding finding = tally.finding(Severity::kWarning);
    finding.summary =
        fmt::format("{} {} {} freed while still active", count_text(tally.count),
                    tally.functions_text(), tally.count == 1 ? "request was" : "requests were");
    finding.cost.text = "nothing tells the program when the data has arrived, or that it failed to";
    finding.fix =
        "MPI_Wait for a receive in place of MPI_Request_free. If it is no longer wanted, "
        "MPI_Cancel it and then MPI_Wait.";
    finding.workaround = kOnlyAuthorsCanFix;
    finding.evidence.emplace_back("freed_active", tally.count);
    return finding;
  }

  Tallies leaked_;
  Tallies freed_active_;
  RankSet cut_short_;
  uint64_t unseen_ = 0;
  HPCDIAG_FIELDS(leaked_, freed_active_, cut_short_, unseen_)
};

}  // namespace

Rule define() {
  return {.judge = judged_by<&RequestLeak::judge>(),
          .worst = Severity::kError,
          .summary = "A nonblocking operation was started and never completed",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kLifetimes}};
}

}  // namespace hpcdiag::rules::request_leak
