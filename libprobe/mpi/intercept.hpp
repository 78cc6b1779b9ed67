// Where every generated entry point leads.
#pragma once

#include <span>

#include "libprobe/core/system.hpp"
#include "libprobe/mpi/call_spec.hpp"

namespace hpcdiag::probe::mpi {

// Calls are passed on with one of three numbers of arguments; the callee ignores the extra ones.
constexpr size_t passed_words(size_t arity) {
  if (arity <= 6) return 6;
  return arity <= 8 ? 8 : 16;
}

// Records the call and passes it to the next definition of the same symbol.
Word intercept(Entry& entry, Word* words, const void* caller);

// The C names, from the table.
std::span<const char* const> functions_that_end_objects();

}  // namespace hpcdiag::probe::mpi
