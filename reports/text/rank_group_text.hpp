// Groups of ranks in words, for the report and for `status`.
#pragma once

#include "analyzers/model/stack_groups.hpp"

namespace hpcdiag::reports {

std::string span_text(double shortest_s, double longest_s);  // "3.1 s", "2.0 s to 41 s"

// What where_text leaves out: the callers, and the other thread that matters.
std::vector<std::string> stack_lines(const RankGroup& group);

struct GroupText {
  std::string ranks;
  std::string where;
  std::vector<std::string> details;
};

// No more than fit a screen.
std::vector<GroupText> groups_text(const StackGroups& stacks);

}  // namespace hpcdiag::reports
