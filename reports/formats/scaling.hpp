#pragma once

#include "analyzers/model/scaling.hpp"
#include "reports/text/terminal.hpp"

namespace hpcdiag::reports {

std::string render_scaling_text(const Scaling& scaling, Terminal terminal);
std::string render_scaling_json(const Scaling& scaling);
std::string render_scaling_html(const Scaling& scaling);

}  // namespace hpcdiag::reports
