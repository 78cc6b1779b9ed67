// The few phrases that every format says about a run.
#pragma once

#include "reports/causes.hpp"
#include "reports/text_writer.hpp"

namespace hpcdiag::reports {

struct Verdict {
  std::string status;
  std::string text;
  Style style;
};

Verdict judge(const Report& report, const std::vector<Cause>& causes);

std::string run_figures(const RunSummary& run);  // "2 ranks on 1 host, 3.4 s, exit status 0"
std::string tidy_source(std::string line);       // without its indentation

}  // namespace hpcdiag::reports
