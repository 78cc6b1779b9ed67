// A patch as people read it.
#pragma once

#include "analyzers/model/finding.hpp"

namespace hpcdiag::reports {

struct PatchLine {
  char mark;           // '-' for a line that goes, '+' for a new one, ' ' for where they go
  std::string number;  // empty for a new line
  std::string text;
};

// "in halo.f90", with a caution if the patch is not certain.
std::string patch_heading(const Finding& finding);

std::vector<PatchLine> patch_lines(const Patch& patch);

}  // namespace hpcdiag::reports
