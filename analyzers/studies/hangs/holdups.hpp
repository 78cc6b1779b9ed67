// Ranks outside MPI that the others wait for, and whether they still advance.
#pragma once

#include "analyzers/studies/hangs/needs.hpp"

namespace hpcdiag::hangs {

enum class Pace {
  kAsBefore,   // the others have waited about this long before
  kUsesFiles,  // it reads or writes them
  kMovesOn,    // from one lasting call to the next
  kUnknown,    // the wait is too small a part of the run, or too few ranks wait
  kDoubtful,   // it computes, for a time that a serial phase may well take
  kStuck,
};

struct Holdup {
  struct Awaited {
    int rank = 0;
    Pace pace = Pace::kUnknown;
    double still_s = 0;  // without a sign of progress
  };

  std::vector<Awaited> awaited;
  RankSet awaited_ranks;
  RankSet waiting;
  const Wait* commonest_wait = nullptr;
  double waited_s = 0;           // the shortest wait
  double longest_earlier_s = 0;  // of the calls at the same sites
  uint64_t earlier_calls = 0;

  // The least worrying of the ranks'.
  Pace pace() const;
};

// Nothing unless some ranks have stalled in MPI for others that have not. It points into `world`.
std::optional<Holdup> find_holdup(const World& world, Matcher& matcher);

JobProgress progress_of(const World& world, const std::optional<Holdup>& holdup, bool deadlocked);

}  // namespace hpcdiag::hangs
