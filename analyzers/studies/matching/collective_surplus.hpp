// Which calls one rank's sums have more of than the other's. A side is an index in a RankPair.
#pragma once

#include "analyzers/studies/matching/collective_alignment.hpp"

namespace hpcdiag::collectives {

using CallLine = std::pair<std::string, Location>;

inline CallLine line_of(const Calls& calls) {
  return {calls.call.function, calls.call.blame.site};
}

class Surplus {
 public:
  explicit Surplus(const RankPair& ranks);

  // Whether its function has a record whose values vary.
  bool varies(const Calls& calls) const;
  // Equal for the calls that are known to match.
  uint64_t kind_of(const Calls& calls) const;
  // The first rank's sums less the second's.
  format::PositionSums excess() const;

  // Reads the sums as they are now, for the rest.
  void tally();
  // The side's calls that the other lacks. Those whose line has the surplus come first.
  std::vector<const Calls*> of(int side) const;
  // What the other side is likeliest to have made in the place of `calls`; null if nothing.
  const Calls* counterpart(int side, const Calls& calls) const;
  bool is_only_reordered(const Calls& calls) const;
  bool line_differs(const Calls& calls) const;

 private:
  uint64_t type_weight(const Calls& calls) const;
  bool has_surplus(int side, const format::PositionSums& excess) const;

  const RankPair& ranks_;
  std::set<uint32_t> varying_;
  // The rest are the first rank's sums less the second's.
  std::map<uint32_t, format::PositionSums> untyped_;
  std::map<uint64_t, format::PositionSums> by_kind_;
  std::map<CallLine, format::PositionSums> hashes_by_line_;
  std::map<std::pair<uint64_t, CallLine>, format::PositionSums> by_kind_and_line_;
};

}  // namespace hpcdiag::collectives
