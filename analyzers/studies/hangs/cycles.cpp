#include "analyzers/studies/hangs/cycles.hpp"

#include <algorithm>

namespace hpcdiag::hangs {

std::vector<Cycle> find_cycles(const Stuck& stuck) {
  std::vector<Cycle> cycles;
  std::map<int, size_t> cycle_of;
  for (const auto& [start, unused] : stuck) {
    std::vector<int> path;
    int at = start;
    for (; stuck.contains(at) && !cycle_of.contains(at); at = stuck.at(at).peer) {
      cycle_of[at] = cycles.size();
      path.push_back(at);
    }
    const size_t index = stuck.contains(at) ? cycle_of[at] : cycles.size();
    if (index == cycles.size()) {
      const auto first =
          stuck.contains(at) ? std::find(path.begin(), path.end(), at) : path.end() - 1;
      cycles.push_back({{first, path.end()}, {}});
      path.erase(first, path.end());
    }
    for (const int rank : path) {
      cycle_of[rank] = index;
      cycles[index].behind.push_back(rank);
    }
  }
  return cycles;
}

bool is_closing(const Wait& wait) {
  const format::HandleParameter frees = wait.call->traits().frees;
  return wait.finalizes || (frees && (frees.kind == format::ObjectKind::kFile ||
                                      frees.kind == format::ObjectKind::kWindow));
}

std::optional<OddRanks> find_odd_ranks(const Cycle& cycle, const Stuck& stuck) {
  using Place = std::pair<std::string, Location>;
  const auto place_of = [&stuck](int rank) {
    const BlamedCall& call = *stuck.at(rank).wait->call;
    return Place(call.function, call.blame.site);
  };
  std::map<Place, RankSet> ranks_at;
  for (const std::vector<int>* ranks : {&cycle.ranks, &cycle.behind}) {
    for (const int rank : *ranks) ranks_at[place_of(rank)].add(rank);
  }
  std::map<Place, uint64_t> sizes;
  for (const auto& [place, ranks] : ranks_at) sizes[place] = ranks.size();
  const auto commonness = [&](int rank) {
    const Wait& wait = *stuck.at(rank).wait;
    return std::tuple(sizes.at(place_of(rank)), !is_closing(wait), wait.earlier_calls != 0);
  };
  const int odd = *std::ranges::min_element(cycle.ranks, {}, commonness);
  const int other = *std::ranges::max_element(cycle.ranks, {}, commonness);
  const bool stands_out =
      place_of(odd) != place_of(other) && std::ranges::none_of(cycle.ranks, [&](int rank) {
        return place_of(rank) != place_of(odd) && commonness(rank) == commonness(odd);
      });
  if (!stands_out) return std::nullopt;
  return OddRanks{odd, ranks_at.at(place_of(odd)), other, ranks_at.at(place_of(other))};
}

Blame where_it_parts(const BlamedCall& call, const BlamedCall& other) {
  const std::vector<Location> own = call.line_and_callers();
  const std::vector<Location> theirs = other.line_and_callers();
  const auto [mine, its] = std::mismatch(own.rbegin(), own.rend(), theirs.rbegin(), theirs.rend());
  Blame blame = call.own_blame();
  if (!call.has_callers || !other.has_callers || mine == own.rend() || its == theirs.rend() ||
      mine->function != its->function) {
    return blame;
  }
  // A line without text is a library's, or cannot be shown.
  const size_t depth = blame.stack.size() - 1 - (mine - own.rbegin());
  if (depth >= call.source_lines.size() || call.source_lines[depth].empty()) return blame;
  blame.site = *mine;
  blame.source_line = call.source_lines[depth];
  return blame;
}

}  // namespace hpcdiag::hangs
