#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/mpi/mpi_start.hpp"
#include "libprobe/format/ending.hpp"

namespace hpcdiag::rules::missing_finalize {
namespace {

struct Exits {
  Blame start;
  RankSet ranks;
  uint64_t processes = 0;
  int highest_status = 0;

  void merge(const Exits& other) {
    start = std::max(start, other.start);
    ranks.merge(other.ranks);
    processes += other.processes;
    highest_status = std::max(highest_status, other.highest_status);
  }
};

std::string workaround_for(const Exits& exits, const RunSummary& run) {
  if (exits.highest_status > 0) return "Cure the error that the job's own messages report.";
  const char* option = nullptr;
  if (run.mpi_library.starts_with("Open MPI v4")) option = "--mca orte_allowed_exit_without_sync 1";
  if (run.mpi_library.starts_with("MPICH")) option = "-disable-auto-cleanup";
  if (option == nullptr) return kOnlyAuthorsCanFix;
  return fmt::format(
      "Check that the output is whole. If no rank calls MPI_Finalize, `mpiexec {}` lets the slower "
      "ranks finish.",
      option);
}

class MissingFinalize {
 public:
  void visit(const Process& process, Symbols& symbols) {
    const format::MpiState state = process.mpi_state();
    // A handler of the signal that stops a job may only exit.
    const auto* ending = process.record<format::EndingRecord>(0);
    const bool was_stopped = ending != nullptr && ending->stop_ns != 0;
    if (state == format::MpiState::kRunning && process.sealed() && !was_stopped) {
      Exits exit{blame_mpi_start(process, symbols), {}, 1, process.info().exit_status};
      exit.ranks.add(process.rank());
      exits_[exit.start.site].merge(exit);
    } else if (state != format::MpiState::kNotInitialized &&
               state != format::MpiState::kFinalizing && state != format::MpiState::kFinalized) {
      stopped_.add(process.rank());
    }
  }

  void merge(const MissingFinalize& other) {
    for (const auto& [line, exits] : other.exits_) exits_[line].merge(exits);
    stopped_.merge(other.stopped_);
  }

  RuleResult judge(const RunSummary& run) const {
    RuleResult result;
    for (const auto& [line, exits] : exits_) result.diagnoses.push_back({describe(exits, run)});
    if (!stopped_.empty()) {
      result.not_evaluated =
          fmt::format("{} stopped before the end of the program", ranks_text(stopped_));
    }
    return result;
  }

 private:
  static Finding describe(const Exits& exits, const RunSummary& run) {
    Finding finding;
    finding.severity = Severity::kError;
    finding.summary = fmt::format("{} exited without calling MPI_Finalize",
                                  plural(exits.processes, "process", "processes"));
    finding.ranks = exits.ranks;
    finding.count = exits.processes;
    place(finding, exits.start);
    finding.cost.text =
        "the launcher may kill the other ranks, and messages and MPI-IO data may be lost";
    finding.fix =
        "Call MPI_Finalize on every path from this initialization to a return, exit or STOP. On "
        "an error path, call MPI_Abort.";
    if (exits.highest_status == 0) {
      const bool has_level = strcasestr(finding.source_line.c_str(), "MPI_Init_thread") != nullptr;
      finding.repair = {Repair::Kind::kFinalize, has_level ? "MPI_Init_thread" : "MPI_Init"};
    }
    finding.workaround = workaround_for(exits, run);
    if (exits.highest_status > 0) {
      finding.notes.push_back(fmt::format(
          "The exit status was {}, so this looks like an error path: see the job's own messages.",
          exits.highest_status));
    }
    finding.evidence.emplace_back("exit_status", exits.highest_status);
    return finding;
  }

  std::map<Location, Exits> exits_;
  RankSet stopped_;
  HPCDIAG_FIELDS(exits_, stopped_)
};

}  // namespace

Rule define() {
  return {.judge = judged_by<&MissingFinalize::judge>(),
          .worst = Severity::kError,
          .summary = "A process exited without calling MPI_Finalize",
          .needs = format::kUsesMpi};
}

}  // namespace hpcdiag::rules::missing_finalize
