#include "reports/text/patch_text.hpp"

#include <algorithm>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::reports {

std::string patch_heading(const Finding& finding) {
  return "in " + std::string(file_name(finding.site.value_or(Location{}).path)) +
         (finding.patch.certain ? "" : "; check that it suits the rest of the program");
}

std::vector<PatchLine> patch_lines(const Patch& patch) {
  std::vector<PatchLine> lines;
  const auto add = [&lines](char mark, std::string number, std::string text) {
    std::ranges::replace(text, '\t', ' ');
    lines.push_back({mark, std::move(number), std::move(text)});
  };
  size_t unshown = 1;  // the first line after those that are shown
  for (const Patch::Change& change : patch.changes) {
    if (change.removed.empty() && change.line > unshown)
      add(' ', std::to_string(change.line - 1), change.line_before);
    for (size_t at = 0; at < change.removed.size(); ++at)
      add('-', std::to_string(change.line + at), change.removed[at]);
    for (const std::string& text : change.inserted) add('+', "", text);
    unshown = change.line + change.removed.size();
  }
  return lines;
}

}  // namespace hpcdiag::reports
