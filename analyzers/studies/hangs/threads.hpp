// What a rank does outside MPI.
#pragma once

#include "analyzers/model/status.hpp"
#include "analyzers/studies/hangs/calls.hpp"

namespace hpcdiag::hangs {

struct Thread {
  CallPtr place;
  ThreadStack::Doing doing = ThreadStack::Doing::kComputing;
  bool main = true;
  bool transfers = false;  // it is in a read or a write of a regular file
  std::string file;        // that it is blocked on, if that is known

  ThreadStack shown() const;
};

struct Work {
  std::vector<Thread> threads;  // as in RankGroup, but without those in MPI
  bool polls = false;           // its latest MPI call was a test that found nothing
  // The times since a finished MPI call, a transfer to or from a file, and the end of a lasting
  // call that was not part of a loop.
  double quiet_s = 0;
  double since_files_s = 0;
  double since_moving_on_s = 0;
  double usual_gap_s = 0;  // the longest mean time from its latest MPI call to a next one
};

Work read_work(const Process& process, CallReader& calls);

}  // namespace hpcdiag::hangs
