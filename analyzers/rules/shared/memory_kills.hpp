// Whether a process was killed for lack of memory.
#pragma once

#include "analyzers/capture/job.hpp"
#include "analyzers/rules/shared/memory_shortage.hpp"
#include "analyzers/studies/ending/endings.hpp"

namespace hpcdiag::rules::out_of_memory {

// A rank that ends this soon after a lack of memory may have ended of it.
inline constexpr uint64_t kSoonNs = 10'000'000'000;
inline constexpr std::string_view kKilled = "killed";

enum class Certainty { kNo, kProbably, kSure };

struct Case {
  Certainty certainty = Certainty::kNo;
  Shortage shortage;
  RankSet ranks;
  std::string summary;
  std::string note = {};
  std::string_view cause = "failed-allocation";
};

inline bool failed_first(const ending::Endings& endings, int rank) {
  return endings.first && (endings.first->rank == rank || endings.first->alike.contains(rank));
}

// The first failure must be that of a rank that vanished.
Case killed(const LastMemory& memory, const ending::Endings& endings, const MemoryKills& after_job);

// The victim was a forked worker or a helper, which the rank could not do without.
Case neighbour_killed(const LastMemory& memory, const ending::Failure& first);

}  // namespace hpcdiag::rules::out_of_memory
