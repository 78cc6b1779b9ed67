// What the generated wrappers call. Hundreds of them include only this, so it stays small.
#pragma once

#include <array>

#include "libprobe/base/system.hpp"
#include "libprobe/collectors/mpi/abi/spec.hpp"

// In a wrapper: its caller's stack pointer.
#define HPCDIAG_CALLER_FRAME reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())

namespace hpcdiag::probe::mpi {

// Calls are passed on with one of three numbers of arguments; the callee ignores the extra ones.
constexpr size_t passed_words(size_t arity) {
  if (arity <= 6) return 6;
  return arity <= 8 ? 8 : kMostWords;
}

// Records the call and passes it to the definition that the caller would have reached without the
// probe. `frame` is the caller's stack pointer.
Word intercept(const Entry& entry, Word* words, const void* caller, uintptr_t frame);

// The same for a function of calls.txt's [query] section, whose arguments are only checked.
Word intercept_query(const Entry& entry, Word* words, const void* caller, uintptr_t frame);

}  // namespace hpcdiag::probe::mpi
