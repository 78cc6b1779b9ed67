#pragma once

#include <string>
#include <string_view>

namespace hpcdiag {

// A linker's symbol as its author wrote it: no parameters, template arguments, Fortran module
// prefix or suffix of a compiler's clone.
std::string source_name(const std::string& symbol);

// "void ns::A<int>::f<T>(int) const" becomes "ns::A::f".
std::string without_signature(std::string_view demangled);

}  // namespace hpcdiag
