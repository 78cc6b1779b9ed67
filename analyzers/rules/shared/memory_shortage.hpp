// Words a shortage of memory: which limit it was, who held the memory, and what to change.
#pragma once

#include "analyzers/studies/heap/last_memory.hpp"
#include "analyzers/studies/heap/memory_limit.hpp"

namespace hpcdiag::rules {

struct Shortage {
  int rank = 0;  // that was killed, or whose allocation failed
  uint64_t time_ns = 0;
  const FailedAllocation* failure = nullptr;
  std::optional<MemoryLimit> limit = {};
  uint64_t limit_bytes = 0;

  // The ranks that share the limit, and their bytes at that time. Without a limit, the host's.
  std::vector<std::pair<uint64_t, int>> holders = {};  // largest first
  uint64_t used_bytes = 0;                             // with shared pages counted once
};

// Sets the limit, and the holders that go with it.
void set_limit(Shortage& shortage, const LastMemory& memory, std::optional<MemoryLimit> limit,
               uint64_t bytes);

// The rank's line that holds most, if it accounts for a good part of its memory; else null.
const Allocation* main_line(const Shortage& shortage, const LastMemory& memory);

// Adds notes, related lines and evidence. Call it once the finding has its site.
void describe_holders(const Shortage& shortage, const LastMemory& memory, Finding& finding);

// Sets the fix, the workaround and, where there is one, the remedy.
void advise(const Shortage& shortage, const LastMemory& memory, bool grew_steadily,
            Finding& finding);

}  // namespace hpcdiag::rules
