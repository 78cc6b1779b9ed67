// Where every generated entry point leads.
#pragma once

#include <span>
#include <utility>

#include "libprobe/mpi/call.hpp"

namespace hpcdiag::probe::mpi {

// Calls are passed on with one of three numbers of arguments; the callee ignores the extra ones.
constexpr size_t passed_words(size_t arity) {
  if (arity <= 6) return 6;
  return arity <= 8 ? 8 : 16;
}

// Records the call and passes it to the next definition of the same symbol. `frame` is the caller's
// stack pointer.
Word intercept(const Entry& entry, Word* words, const void* caller, uintptr_t frame);

// The C names, from the table.
std::span<const char* const> functions_that_end_objects();

template <size_t... kPositions>
Word call_with(void* function, const Word* words, std::index_sequence<kPositions...> /*unused*/) {
  return reinterpret_cast<Word (*)(decltype(Word{kPositions})...)>(function)(words[kPositions]...);
}

inline Word pass_on(const Entry& entry, const Word* words) {
  switch (passed_words(entry.arity)) {
    case 6:
      return call_with(*entry.next, words, std::make_index_sequence<6>());
    case 8:
      return call_with(*entry.next, words, std::make_index_sequence<8>());
    default:
      return call_with(*entry.next, words, std::make_index_sequence<16>());
  }
}

// Open MPI's conversion of Fortran handles is fatal before MPI_Init and after MPI_Finalize.
inline bool handles_are_readable(Arguments arguments) {
  if (!arguments.fortran() || abi.name != format::MpiAbi::kOpenMpi) return true;
  const format::MpiState state = observe(mpi_record().state);
  return state == format::MpiState::kRunning || state == format::MpiState::kFinalizing;
}

// `outer` is the call that this one is nested in, if any.
inline Word record_call(const Entry& entry, Word* words, Thread& thread, Site& site,
                        uintptr_t frame, const OpenCall& outer, Freed freed) {
  const Arguments arguments(entry, words);
  const bool nested = outer.frame != 0;
  const uint32_t shown_site = site.internal() ? outer.site : site.index();
  thread.call = {frame,          freed.handle, shown_site, outer.saved_handles, arguments.spec.id,
                 entry.fortran()};
  Call call(arguments, thread, site, nested, handles_are_readable(arguments));
  Status status;
  int error = 0;
  call.before(status);
  if (entry.fortran() && words[entry.error] == 0) arguments.replace(entry.error, &error);

  const uint64_t start = ticks();
  if (!nested) thread.record->entered_ticks = start;
  publish(thread.record->current_site, shown_site);
  const Word result = pass_on(entry, words);
  const uint64_t elapsed = ticks_since(start);

  // A user-level thread may have been resumed on another thread, whose data this is not.
  if (PerThread<Thread>::get_if_present() != &thread) [[unlikely]] {
    lose(format::Evidence::kLifetimes);
    return result;
  }
  publish(thread.record->current_site, outer.site);
  const int code =
      entry.fortran() ? *arguments.address<int>(entry.error) : static_cast<int>(result);
  call.after(code == 0, freed, start, elapsed);
  thread.call = outer;
  return result;
}

// Like intercept, for calls that free nothing. It takes on only the usual case: a known site of the
// job's own, outside any other call.
template <size_t kWords>
Word intercept_inline(const Entry& entry, std::array<Word, kWords> words, const void* caller,
                      uintptr_t frame) {
  Thread* thread = PerThread<Thread>::get_if_present();
  const bool usual = thread != nullptr && !thread->in_call() && recording();
  Site* site = usual ? thread->known_site(*entry.spec, caller) : nullptr;
  if (site == nullptr || observe(*entry.next) == nullptr) [[unlikely]] {
    std::array<Word, kWords> copy = words;  // lets `words` stay in registers
    return intercept(entry, copy.data(), caller, frame);
  }
  return record_call(entry, words.data(), *thread, *site, frame, {}, {});
}

}  // namespace hpcdiag::probe::mpi
