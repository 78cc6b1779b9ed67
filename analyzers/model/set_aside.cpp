#include "analyzers/model/set_aside.hpp"

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag {

std::string set_aside_text(const SetAside& aside) {
  std::vector<std::string> counts;
  const auto add = [&](SetAside::By by, const char* how) {
    const auto count = std::count_if(aside.entries.begin(), aside.entries.end(),
                                     [by](const SetAside::Entry& entry) { return entry.by == by; });
    if (count > 0) counts.push_back(plural(count, "finding") + how);
  };
  add(SetAside::By::kSuppression, " suppressed");
  add(SetAside::By::kThreshold, " below a threshold");
  add(SetAside::By::kBaseline, " in the baseline");
  return list_text(counts);
}

}  // namespace hpcdiag
