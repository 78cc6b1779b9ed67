// Where the ranks were when a job was cut short, and the words for it.
#pragma once

#include "analyzers/model/status.hpp"

namespace hpcdiag {

struct StackGroups {
  std::string stopped_by;  // "SIGTERM"; empty if the job was killed outright, or still runs
  bool is_live = false;
  JobProgress progress;
  std::vector<RankGroup> groups;  // by their first rank
  RankSet elsewhere;              // in groups that were left out
};

// At most `most` of the groups, in their order: those that are waited for, the largest, and the
// smallest. The ranks of the rest are added to `elsewhere`.
std::vector<RankGroup> chief_groups(const std::vector<RankGroup>& groups, size_t most,
                                    RankSet& elsewhere);

std::string place_text(const Location& frame);       // "relax at smooth.f90:12"
std::string doing_text(const ThreadStack& thread);   // "computing", "asleep in usleep"
std::string thread_text(const ThreadStack& thread);  // "in relax at smooth.f90:12, computing"
// The words that follow the group's ranks: "in MPI_Allreduce at solver.f90:88 in solve".
std::string where_text(const RankGroup& group);
// "from main at app.c:30", with further callers; empty if none is known.
std::string callers_text(const std::vector<Location>& stack);
// "The job was stopped by SIGTERM: no progress for 41 s (the others wait for rank 3)."
std::string opening_text(const StackGroups& stacks);

}  // namespace hpcdiag
