// A Report, written out for people and for programs.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analyzers/model/report.hpp"
#include "reports/text/terminal.hpp"
#include "reports/text/terminal_safe.hpp"

namespace hpcdiag::reports {

struct TextOptions {
  Terminal terminal = {};
  bool verbose = false;  // lists every rule's result
};

// The whole diagnosis. Ends in a newline, as do all of these.
std::string render_text(const Report& report, const TextOptions& options = {});

// Only the findings whose indices in Report::findings are `selected`; empty if there are none.
// A symptom is folded under its cause when both are selected, and otherwise stands alone.
std::string render_findings(const Report& report, const std::vector<size_t>& selected,
                            const TextOptions& options = {});

std::string render_json(const Report& report);

// One page that needs no other file and no network.
std::string render_html(const Report& report);

}  // namespace hpcdiag::reports
