#pragma once

#include "analyzers/model/comparison.hpp"
#include "reports/text/terminal.hpp"

namespace hpcdiag::reports {

std::string render_diff_text(const Comparison& comparison, Terminal terminal);
std::string render_diff_markdown(const Comparison& comparison);
std::string render_diff_json(const Comparison& comparison);
std::string render_diff_html(const Comparison& comparison);

}  // namespace hpcdiag::reports
