#include "analyzers/studies/ending/endings.hpp"

#include <fmt/core.h>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::ending {

void describe_failure(const Endings& endings, Finding& finding) {
  const Failure& first = *endings.first;
  finding.ended_job = true;
  finding.ranks = first.alike;
  finding.last_calls = first.last_calls;
  if (!first.blame.stack.empty()) place(finding, first.blame);
  if (!endings.victims.empty()) {
    finding.notes.push_back(
        fmt::format("The launcher then ended {}.", ranks_text(endings.victims)));
  }
}

}  // namespace hpcdiag::ending
