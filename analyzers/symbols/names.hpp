#pragma once

#include <string>

namespace hpcdiag {

// A linker's symbol as its author wrote it: no parameters, template arguments, Fortran module
// prefix or suffix of a compiler's clone.
std::string source_name(const std::string& symbol);

}  // namespace hpcdiag
