// Reads the arguments of a call from the source.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hpcdiag::declared {

// Without blanks, and for Fortran in lower case. Empty unless the line starts just one call of
// `function`, whose arguments are in order.
std::vector<std::string> call_arguments(std::string_view path, std::string_view source,
                                        uint32_t line, std::string_view function);

// "MPI_REAL" for "mpi_real"; empty for anything but a name with MPI's prefix.
std::string mpi_constant(std::string_view argument);

size_t name_length(std::string_view text);  // of the identifier that starts the text

// Past the bracket that closes the text's first character; npos if none does.
size_t past_brackets(std::string_view text);

// The first of those characters that is outside any brackets, or npos.
size_t find_outside_brackets(std::string_view text, std::string_view characters);

}  // namespace hpcdiag::declared
