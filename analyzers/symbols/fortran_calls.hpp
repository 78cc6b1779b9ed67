// gfortran gives a call to a generic procedure, as all of mpi_f08's and most of Open MPI's are, the
// line of another statement; and a continued statement, its last line. These functions find the
// real line in the source.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace hpcdiag {

bool is_fortran(std::string_view path);

// The statement that has that line, in lower case, without blanks, strings and comments.
std::string fortran_statement(std::string_view path, std::string_view source, uint32_t line);

// Where a call instruction stands among its function's other calls to the same callee.
struct SiblingCalls {
  size_t index = 0;  // among those with the same line
  size_t count = 0;  // of those; 0 if unknown
  std::vector<uint32_t> other_lines;
};

// The first line of the statement that calls `callee`, given the line that the compiler recorded.
// Empty if it is one of several and nothing says which.
std::optional<uint32_t> fortran_call_line(std::string_view path, std::string_view source,
                                          uint32_t line, std::string_view callee,
                                          const SiblingCalls& siblings);

}  // namespace hpcdiag
