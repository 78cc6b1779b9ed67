// What the ranks of a running or hung job are doing.
#pragma once

#include "analyzers/model/finding.hpp"

namespace hpcdiag {

// What one thread is doing, and where.
struct ThreadStack {
  enum class Doing {
    kInMpi,
    kComputing,
    kAsleep,
    kOnLock,
    kOnThread,
    kOnFile,
    kOnChild,
    kOnSocket,
    kBlocked
  };

  Doing doing = Doing::kInMpi;
  bool main_thread = true;
  std::string callee;           // the library function that the first line calls, if any
  std::vector<Location> stack;  // the user's line, then its callers as far as they are known

  auto operator<=>(const ThreadStack&) const = default;
};

// Ranks that do the same thing at the same line, and came there the same way.
struct RankGroup {
  enum class Activity { kInCall, kPolling, kOutsideMpi, kFinalized, kExited, kAborted, kUnseen };
  struct Pair {
    int rank = 0;
    RankSet waits_for;
  };

  RankSet ranks;
  Activity activity = Activity::kUnseen;
  std::string call;  // outside MPI, the latest
  std::optional<Location> site;
  double shortest_s = 0;  // in the call, or since it
  double longest_s = 0;
  RankSet waits_for;
  std::vector<Pair> first_pairs;
  bool any_will_do = false;    // a wildcard receive, or a wait for any of several requests
  bool may_be_moving = false;  // matched by its peers, so it may be a long transfer
  bool other_thread_active = false;
  bool in_callback = false;  // the call runs the job's own code
  bool silent = false;       // no recent sign of life
  bool awaited = false;      // the ranks in MPI wait for these, which are not
  // The thread that says most, and perhaps one that it waits for or that waits for it.
  std::vector<ThreadStack> threads;
};

struct JobProgress {
  enum class State { kUnknown, kAdvancing, kStalled };

  State state = State::kUnknown;
  std::optional<double> quiet_s;  // since any rank finished an MPI call
  std::string brief;              // "slow but advancing"; empty if there is nothing to say
  std::string reason;
};

struct WorldStatus {
  int size = 0;
  bool spawned = false;
  std::vector<RankGroup> groups;  // by their first rank
  JobProgress progress;
};

struct JobStatus {
  enum class State { kStarting, kRunning, kDeadlocked, kSilent, kEnded };

  std::vector<std::string> command;
  State state = State::kStarting;
  std::optional<int> exit_status;
  std::optional<double> newest_age_s;
  std::optional<double> oldest_age_s;  // among ranks that have not ended
  std::vector<WorldStatus> worlds;
  uint64_t finished_worlds = 0;  // left out in favour of those that have not finished
  std::vector<Finding> deadlocks;
  std::vector<std::string> problems;
};

}  // namespace hpcdiag
