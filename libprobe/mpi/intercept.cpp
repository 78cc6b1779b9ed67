#include "libprobe/mpi/intercept.hpp"

#include "libprobe/core/modules.hpp"
#include "libprobe/core/warning.hpp"
#include "libprobe/core/weak_references.hpp"

namespace hpcdiag::probe::mpi {
namespace {

[[gnu::cold]] bool find_next(const Entry& entry) {
  clear_false_weak_references();
  void* next = next_definition(entry.symbol);
  if (next == nullptr) return false;
  meet_library();
  if (entry.synchronous_symbol != nullptr && recording() && sends_are_unbuffered()) {
    if (void* synchronous = next_definition(entry.synchronous_symbol)) next = synchronous;
  }
  publish(*entry.next, next);
  return true;
}

// The job found the name with dlsym, and only the probe has it.
[[gnu::cold]] Word fail_as_missing(const Entry& entry, const Word* words) {
  constexpr int kError = 16;  // MPI_ERR_OTHER in Open MPI, MPI_ERR_INTERN in MPICH
  warn("%s was called, but no MPI library in this process has it", entry.symbol);
  if (entry.fortran() && words[entry.error] != 0)
    *reinterpret_cast<int*>(words[entry.error]) = kError;
  return kError;
}

[[gnu::cold]] Word pass_on_unrecorded(const Entry& entry, const Word* words) {
  lose(format::Evidence::kCalls);
  lose(format::Evidence::kLifetimes);
  return pass_on(entry, words);
}

}  // namespace

Word intercept(const Entry& entry, Word* words, const void* caller, uintptr_t frame) {
  if (observe(*entry.next) == nullptr && !find_next(entry)) [[unlikely]] {
    return fail_as_missing(entry, words);
  }
  if (!recording() || abi.name == format::MpiAbi::kUnknown) [[unlikely]]
    return pass_on(entry, words);
  Thread* thread = PerThread<Thread>::get();
  if (thread == nullptr || !thread->usable()) return pass_on_unrecorded(entry, words);

  const Arguments arguments(entry, words);
  const CallSpec& spec = arguments.spec;
  constexpr uintptr_t kArgumentsOnStack = 96;  // by which calls from one function can differ
  const bool nested = frame + kArgumentsOnStack < thread->call.frame;
  const OpenCall outer = nested ? thread->call : OpenCall{};
  const Freed freed =
      spec.frees && handles_are_readable(arguments) ? handle_to_free(arguments, *thread) : Freed{};
  // A Fortran binding going on into the same call. A callback that frees another handle of the same
  // kind, as attribute destructors do, is a call of its own.
  if (outer.fortran && outer.function == spec.id && outer.freed == freed.handle)
    return pass_on(entry, words);

  Site* site = thread->site(spec, caller, nested);
  if (site == nullptr) return pass_on_unrecorded(entry, words);
  return record_call(entry, words, *thread, *site, frame, outer, freed);
}

}  // namespace hpcdiag::probe::mpi
