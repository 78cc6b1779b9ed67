// How the ranks of a launch ended, and which of them failed first.
#pragma once

#include "analyzers/symbols/symbols.hpp"

namespace hpcdiag::ending {

enum class Cause {
  kCrash,     // a fault signal
  kAbort,     // abort, an assertion, an uncaught exception, or a runtime error
  kMpiAbort,  // the job called MPI_Abort
  kMpiError,  // MPI ended the rank from inside another call
  kExit,      // it exited without MPI_Finalize, while others went on
  kVanished,  // it left no last word, as after SIGKILL
};

struct Failure {
  int rank = 0;
  RankSet alike;  // the ranks that failed in the same way on the same line, with `rank`
  Cause cause = Cause::kVanished;
  int signal = 0;  // 0 if there was none, or it is unknown
  std::string host;
  double after_s = 0;    // since the rank started
  std::string message;   // the job's own words, if the probe saw them
  std::string mpi_call;  // that the failing thread was in; empty outside MPI
  Blame blame;           // empty if the rank left no stack
  std::vector<RecentCall> last_calls;
};

// The job was ended from outside, before any rank had failed.
struct Stop {
  enum class By { kSignal, kInterrupt, kSlurm, kHangTimeout };

  By by = By::kSignal;
  int signal = 0;
};

// At most one of `first` and `stop` is set.
struct Endings {
  std::optional<Failure> first;
  std::optional<Stop> stop;
  RankSet victims;  // ended by the launcher or by that stop, or failed as a consequence
};

// Makes `finding` the account of `first`, which must be set: its ranks, place, stack and last MPI
// calls, and a note on the victims.
void describe_failure(const Endings& endings, Finding& finding);

}  // namespace hpcdiag::ending
