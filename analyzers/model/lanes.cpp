#include "analyzers/model/lanes.hpp"

#include <algorithm>

namespace hpcdiag {
namespace {

// Neighbours merge while together they are no longer than `grain_ns`.
std::vector<LaneBlock> merged(const std::vector<LaneBlock>& events, uint64_t grain_ns) {
  std::vector<LaneBlock> blocks;
  uint64_t longest_ns = 0;
  for (const LaneBlock& next : events) {
    LaneBlock* last = blocks.empty() ? nullptr : &blocks.back();
    const uint64_t reach = last != nullptr ? next.start_ns + next.length_ns - last->start_ns : 0;
    if (last == nullptr ||
        (reach > grain_ns && next.start_ns >= last->start_ns + last->length_ns)) {
      blocks.push_back(next);
      longest_ns = next.covered_ns;
      continue;
    }
    last->length_ns = std::max(last->length_ns, reach);
    last->covered_ns = std::min(last->covered_ns + next.covered_ns, last->length_ns);
    last->count += next.count;
    if (next.covered_ns > longest_ns) {
      longest_ns = next.covered_ns;
      last->name = next.name;
      last->kind = next.kind;
    }
  }
  return blocks;
}

}  // namespace

std::vector<LaneBlock> within_budget(std::vector<LaneBlock> blocks, uint64_t span_ns,
                                     size_t budget) {
  const uint64_t coarsest = span_ns / budget + 1;
  for (const uint64_t finer : {256, 64, 16, 4, 2}) {
    if (blocks.size() <= budget) return blocks;
    blocks = merged(blocks, coarsest / finer);
  }
  return blocks.size() <= budget ? blocks : merged(blocks, coarsest);
}

}  // namespace hpcdiag
