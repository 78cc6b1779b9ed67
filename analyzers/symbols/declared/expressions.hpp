// The type that a buffer argument points to, from its text: "&grid->u[i]", "field%u(1,j)".
#pragma once

#include "analyzers/symbols/declared/variables.hpp"

namespace hpcdiag::declared {

// Sets the argument's form and what follows from it. `text` is from call_arguments.
void read_expression(Variables& variables, uint64_t instruction, std::string_view text,
                     Argument& argument);

}  // namespace hpcdiag::declared
