// Merges the ranks of a world into groups, by what they do and by their stacks.
#pragma once

#include "analyzers/studies/hangs/snapshot.hpp"

namespace hpcdiag::hangs {

// A rank shows a sign of life several times a second, but a shared file system delays it.
inline constexpr double kSilentS = 15;

enum class Grouping {
  kByStackAndPeers,  // and by how each rank has ended, if it has
  kByStack,          // where ranks were when the job was stopped
};

WorldStatus describe_world(const World& world, const JobStep& step, Grouping grouping);

}  // namespace hpcdiag::hangs
