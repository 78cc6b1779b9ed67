#include "reports/text/rank_group_text.hpp"

#include "analyzers/model/wording.hpp"

namespace hpcdiag::reports {
namespace {

constexpr size_t kMostGroups = 6;
constexpr double kShortestShownS = 0.3;

}  // namespace

std::string span_text(double shortest_s, double longest_s) {
  const std::string shortest = duration_text(shortest_s);
  const std::string longest = duration_text(longest_s);
  return shortest == longest ? longest : shortest + " to " + longest;
}

std::vector<std::string> stack_lines(const RankGroup& group) {
  std::vector<std::string> lines;
  for (const ThreadStack& thread : group.threads) {
    if (&thread != &group.threads.front()) {
      ThreadStack other = thread;
      other.main_thread = true;  // the line's first words say which it is
      lines.push_back((thread.main_thread ? "main thread " : "another thread ") +
                      thread_text(other));
    } else if (thread.stack.size() > 1) {
      lines.push_back(callers_text(thread.stack));
    }
  }
  return lines;
}

std::vector<GroupText> groups_text(const StackGroups& stacks) {
  using Activity = RankGroup::Activity;
  std::vector<GroupText> texts;
  RankSet elsewhere = stacks.elsewhere;
  for (const RankGroup& group : chief_groups(stacks.groups, kMostGroups, elsewhere)) {
    std::string where = where_text(group);
    const std::string time = span_text(group.shortest_s, group.longest_s);
    if (group.longest_s >= kShortestShownS && group.activity <= Activity::kOutsideMpi)
      where +=
          group.activity == Activity::kOutsideMpi ? "; no MPI call for " + time : ", for " + time;
    if (group.silent) where += "; silent for long before the others";
    texts.push_back({ranks_text(group.ranks), where, stack_lines(group)});
  }
  if (!elsewhere.empty())
    texts.push_back(
        {ranks_text(elsewhere), "elsewhere: `hpcdiag status` and the page show more", {}});
  return texts;
}

}  // namespace hpcdiag::reports
