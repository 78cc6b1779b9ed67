// A thread's latest sample, kept for its current stack.
#pragma once

#include "libprobe/base/locks.hpp"
#include "libprobe/collectors/profile/sample.hpp"

namespace hpcdiag::probe::profile {

struct Sighting {
  uint32_t site;
  format::Activity activity;
  format::OpenMpState openmp;
  uint64_t progress;  // see CurrentStackRecord
  size_t depth;
  std::array<uintptr_t, Sample::kMaxDepth> path;
};

// One thread writes it, perhaps in a signal handler, and the sampler reads it.
class LatestSighting {
 public:
  // A sample without a path is left out.
  void set(const Sample& sample, const ThreadContext& context) {
    if (sample.depth == 0) return;
    publish(version_, version_ + 1);
    publish(latest_.site, sample.record.site);
    publish(latest_.activity, sample.record.activity);
    publish(latest_.openmp, sample.record.openmp);
    publish(latest_.progress,
            context.mpi_record == nullptr ? 0 : observe(context.mpi_record->progress));
    publish(latest_.depth, sample.depth);
    for (size_t at = 0; at < sample.depth; ++at) publish(latest_.path[at], sample.path[at]);
    publish(version_, version_ + 1);
  }

  // False if there is none since the last that was taken, or if it is being written.
  bool take(Sighting& into) {
    const uint32_t version = observe(version_);
    if (version == taken_ || version % 2 != 0) return false;
    into.site = observe(latest_.site);
    into.activity = observe(latest_.activity);
    into.openmp = observe(latest_.openmp);
    into.progress = observe(latest_.progress);
    into.depth = observe(latest_.depth);
    for (size_t at = 0; at < into.depth; ++at) into.path[at] = observe(latest_.path[at]);
    taken_ = version;
    return observe(version_) == version;
  }

  void discard() { taken_ = observe(version_); }
  void offer_again() { taken_ = 0; }

 private:
  uint32_t version_ = 0;  // odd during a write
  uint32_t taken_ = 0;
  Sighting latest_{};
};

}  // namespace hpcdiag::probe::profile
