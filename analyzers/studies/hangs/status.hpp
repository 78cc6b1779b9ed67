// Looks at the capture of a job that may still be running. Nothing is written to it.
#pragma once

#include <map>

#include "analyzers/capture/job_step.hpp"
#include "analyzers/model/status.hpp"

namespace hpcdiag::hangs {

// Throws InputError if `folder` is not a capture.
JobStatus read_status(const std::string& folder);

// Reads the capture again at each look(), and decides whether a job has hung.
class HangDetector {
 public:
  enum class State {
    kAlive,
    kHeldUp,     // ranks have waited for the time for one that is not in MPI
    kUndecided,  // every rank has sat in MPI for the time, but may yet go on
    kHung,       // they wait for each other, or have sat for longer than any transfer takes
  };

  HangDetector(std::string folder, double timeout_s)
      : folder_(std::move(folder)), timeout_s_(timeout_s) {}

  // A hang is believed only once every rank has shown it again in newer data. So neither old data
  // from another node, nor clocks that disagree, nor the remains of an earlier launch can end a
  // job.
  State look();

  // The time that the latest look required of a hang: longer than the timeout without a proof.
  double stalled_s() const { return stalled_s_; }

 private:
  struct Sighting {
    uint64_t progress = 0;
    double seen = 0;
  };
  using Sightings = std::map<RankId, Sighting>;

  bool confirms(Sightings now);

  std::string folder_;
  double timeout_s_;
  double stalled_s_ = 0;
  Sightings suspects_;  // from the first look that found this hang
};

}  // namespace hpcdiag::hangs
