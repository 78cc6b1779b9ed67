// How the ranks of a launch ended, and which of them failed first.
#pragma once

#include "analyzers/symbols/symbols.hpp"
#include "libprobe/format/ending.hpp"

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

  format::EndingRecord record = {};  // its indexes and spans mean nothing here
  std::string exception = {};        // its class
  std::string detail = {};           // a bus error's file, or an illegal instruction's bytes
  std::string raised_by = {};        // the function that the blamed line called, if any
  bool is_uncaught = false;          // `exception` ended the rank
  bool in_main_thread = true;
  bool is_certain = true;  // that it was the first; only kVanished can be in doubt
  RankSet suspects = {};   // if it is not certain, all that may have been first
};

// Ranks that failed later, in another way and outside MPI.
struct LaterFailure {
  RankSet ranks;
  Location site;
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

  std::vector<LaterFailure> later = {};  // among the victims
  bool victims_waited = false;           // the launcher did not end them: a stop did, or none yet
  bool is_live = false;                  // some rank still runs
  bool is_recorded = false;              // false for a capture from before endings were recorded
  // Why the run is incomplete, in one line; empty if that is not known.
  std::string account = {};
};

std::string signal_name(int signal);      // "SIGSEGV"
std::string stop_text(const Stop& stop);  // "SIGTERM", "Ctrl-C (SIGINT)"

RankSet without(const RankSet& all, const RankSet& some);

// Makes the job's own words the end of the summary, where reports can mask them or leave them out.
void quote_message(const std::string& message, Finding& finding);

// Makes `finding` the account of `first`, which must be set: its ranks, place, stack and last MPI
// calls, and a note on the victims.
void describe_failure(const Endings& endings, Finding& finding);

}  // namespace hpcdiag::ending
