#pragma once

#include "analyzers/edits/statements.hpp"

namespace hpcdiag::edits {

// Masks the file's comments and strings, and finds its directives and statements.
void parse(SourceFile& file);

}  // namespace hpcdiag::edits
