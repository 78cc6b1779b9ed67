// Turns what a rule asks for into changes to the user's source.
#pragma once

#include "analyzers/model/finding.hpp"

namespace hpcdiag::edits {

// `source` is the text of the file at `site`.
Patch patch_for(const Repair& repair, const Location& site, std::string source);

// For the findings whose source can be read, and still has the blamed line where it was.
void add_patches(std::vector<Finding>& findings);

}  // namespace hpcdiag::edits
