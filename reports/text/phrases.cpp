#include "reports/text/phrases.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::reports {

std::string run_figures(const RunSummary& run, const Steps& steps) {
  std::string text = run.ranks == 0
                         ? "no ranks recorded"
                         : plural(run.ranks, "rank") + " on " + plural(run.hosts, "host");
  if (steps.several()) {
    uint64_t launches = 0;
    for (const StepSummary& step : steps.list) launches += step.launches;
    text = launches > steps.list.size() ? plural(launches, "launch", "launches")
                                        : plural(launches, "step");
    if (run.hosts > 0) text += " on " + plural(run.hosts, "host");
  }
  if (!run.transport.empty()) text += " over " + run.transport;
  if (run.wall_s) text += ", " + duration_text(*run.wall_s);
  if (run.exit_status) text += fmt::format(", exit status {}", *run.exit_status);
  return text;
}

std::string tidy_source(std::string line) {
  std::replace(line.begin(), line.end(), '\t', ' ');
  line.erase(line.find_last_not_of(" \r\n") + 1);
  return line.erase(0, line.find_first_not_of(' '));
}

std::string cost_text(const Cost& cost) {
  if (!cost.range) return cost.text;
  const std::string least = duration_text(cost.range->least);
  const std::string most = duration_text(cost.range->most);
  if (least == most) return cost.text;
  return fmt::format("{}{}the saving should lie between {} and {}", cost.text,
                     cost.text.empty() ? "" : "; ", least, most);
}

std::string_view distinct_workaround(const Finding& finding) {
  return finding.workaround == finding.fix ? std::string_view() : finding.workaround;
}

std::string related_text(const RelatedPlace& place) {
  return location_text(place.site) + ": " + place.label;
}

}  // namespace hpcdiag::reports
