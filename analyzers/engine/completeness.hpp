// Whether a capture holds the whole job, and if not, why.
#pragma once

#include <map>
#include <set>
#include <tuple>

#include "analyzers/capture/containers.hpp"
#include "analyzers/capture/job.hpp"
#include "analyzers/capture/job_step.hpp"
#include "analyzers/engine/unseen_mpi.hpp"
#include "analyzers/model/fields.hpp"
#include "analyzers/model/run.hpp"
#include "analyzers/symbols/symbols.hpp"

namespace hpcdiag {

// Missing evidence, which keeps a rule from passing whatever it found.
struct Incomplete {
  std::string everywhere;                            // empty if every rank could be read
  std::map<format::Evidence, std::string> evidence;  // by what was lost
  std::string mpi;  // why a job with no recorded MPI call may have made some
};

class Completeness {
 public:
  // Call this after the studies and rules have visited: it notes the tables they could not read.
  void visit(const Process& process, const ProcessPlace& place, Symbols& symbols);
  // For a process that the rules leave out.
  void visit_plain(const Process& process);
  // For a process that was loaded again to be drawn. Call this after drawing.
  void visit_drawn(const Process& process, const ProcessPlace& place);
  // The job has steps, even if none of their processes was visited.
  void note_serial_steps() { has_steps_ = true; }
  // Puts `account`, unless it is empty, in the place of the guesses at why ranks ended early.
  void explain_endings(const std::string& account);
  void merge(const Completeness& other);
  Incomplete finish(const CaptureIndex& index, const Job& job, RunSummary& run) const;

  uint32_t uses() const { return uses_; }

 private:
  enum class Fault { kEnded, kAborted, kKilled, kWriteError, kUnknownMpi, kUnreadable, kDamaged };

  void note_ending(const Process& process, Symbols& symbols);
  void visit_worker(const Process& process);
  void note_loss(format::Evidence evidence, uint64_t count, int rank, const std::string& text);
  void note_losses(const Process& process);
  static std::string describe(Fault fault, const std::string& detail, const RankSet& ranks);
  bool describe_steps(RunSummary& run, Incomplete& incomplete) const;  // true if ranks are missing
  static void describe_unseen_mpi(const UnseenMpi::Reasons& reasons, RunSummary& run,
                                  Incomplete& incomplete);
  void describe_absent_hosts(const Job& job, RunSummary& run) const;
  void describe_uncollected_hosts(RunSummary& run) const;
  void describe_losses(RunSummary& run, Incomplete& incomplete) const;

  int processes_ = 0;
  bool has_steps_ = false;
  uint32_t uses_ = 0;
  uint64_t first_unix_ns_ = UINT64_MAX;
  uint64_t last_unix_ns_ = 0;
  RankSet failed_;
  std::set<std::string> hosts_;
  std::set<std::string> uncollected_hosts_;  // whose latest copy was not their last
  std::set<std::string> mpi_libraries_;
  std::set<std::string> damaged_files_;
  std::optional<std::pair<int, std::vector<std::string>>> arguments_;  // of the lowest rank
  JobSteps steps_;
  std::map<std::pair<Fault, std::string>, RankSet> faults_;
  std::map<format::Evidence, uint64_t> lost_;
  std::map<std::pair<format::Evidence, std::string>, RankSet> notes_;
  UnseenMpi unseen_mpi_;
  HPCDIAG_FIELDS(processes_, has_steps_, uses_, first_unix_ns_, last_unix_ns_, failed_, hosts_,
                 uncollected_hosts_, mpi_libraries_, damaged_files_, arguments_, steps_, faults_,
                 lost_, notes_, unseen_mpi_)
};

}  // namespace hpcdiag
