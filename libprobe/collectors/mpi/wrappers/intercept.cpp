#include "libprobe/collectors/mpi/wrappers/intercept.hpp"

#include <optional>

#include "libprobe/base/warning.hpp"
#include "libprobe/collectors/mpi/calls/caching.hpp"
#include "libprobe/collectors/mpi/calls/callbacks.hpp"
#include "libprobe/collectors/mpi/checks/arguments.hpp"
#include "libprobe/collectors/mpi/wrappers/binding.hpp"
#include "libprobe/collectors/mpi/wrappers/cached.hpp"
#include "libprobe/loader/modules.hpp"

namespace hpcdiag::probe::mpi {
namespace {

// The job was linked with, or has looked up, a name that only the probe has.
[[gnu::cold]] Word fail_as_missing(const Entry& entry, const Word* words) {
  constexpr int kError = 16;  // MPI_ERR_OTHER in Open MPI, MPI_ERR_INTERN in MPICH
  warn("%s was called, but no MPI library in this process has it", entry.symbol);
  if (entry.fortran() && words[entry.error] != 0)
    *reinterpret_cast<int*>(words[entry.error]) = kError;
  return kError;
}

[[gnu::cold]] Word pass_on_unrecorded(void* function, const Entry& entry, const Word* words) {
  lose(format::Evidence::kCalls);
  lose(format::Evidence::kLifetimes);
  return pass_to(function, entry, words);
}

// `outer` is the call that this one is nested in, if any.
Word record_uncached(const Binding& binding, Arguments arguments, Thread& thread, Site& site,
                     const void* caller, uintptr_t frame, const OpenCall& outer, Freed freed) {
  constexpr uint64_t kCallsBeforeCaching = 8;
  const Entry& entry = arguments.entry();
  const bool nested = outer.frame != 0;
  const bool may_cache =
      entry.cacheable && !nested && binding.route == Route::kRecord && may_go_unchecked(arguments);
  const uint64_t key = may_cache ? cache_key(thread, entry, caller) : 0;
  CallSiteCache& cache = thread.call_site_cache;
  if (!nested) {
    thread.update_last_site();
    before_timed_call(thread, nullptr);
    if (thread.in_call()) cache.follow_with(nullptr);  // the previous call was left by a jump
  }
  const uint64_t hash = may_cache ? cache.hash_of(arguments, key, thread.record->last_site) : 0;

  CallRecorder call(arguments, thread, site, nullptr, nested, handles_are_readable(arguments));
  const auto after = [&](bool succeeded, uint64_t bytes) {
    if (nested) return;
    CachedCall* cached = nullptr;
    if (may_cache && succeeded && call.gap_record()->count >= kCallsBeforeCaching) {
      cached = fill_cache_entry(
          arguments, thread, hash,
          {key, binding.function, &site, call.gap_record(), {call.envelope(), bytes}});
    }
    cache.follow_with(cached);
    thread.stopwatch.learn(nullptr, call.timing(), false);
  };
  const uint32_t published_site = nested && site.internal() ? outer.site : site.index();
  return run_timed(binding.function, arguments, thread, call, {frame, published_site}, outer, freed,
                   after);
}

// Whether a tool or a Fortran library is just passing on the call that is being recorded. A
// callback that frees another handle, as attribute destructors do, makes a call of its own.
bool continues(const OpenCall& outer, const Entry& entry, const Thread& thread, Freed freed) {
  const MpiFunction& spec = *entry.spec;
  if (outer.fortran_function == spec.id) return outer.freed == freed.handle;
  if (!entry.profiling) return false;
  if (spec.frees) return outer.freed == freed.handle;
  return spec.request != kAbsent && thread.record->awaited_count != 0 &&
         !format::in_callback(*thread.record);
}

Word dispatch(const Binding& binding, const Entry& entry, Word* words, const void* caller,
              uintptr_t frame) {
  void* function = binding.function;
  if (binding.route == Route::kPassOn || !recording() || !library_is_recorded()) [[unlikely]]
    return pass_to(function, entry, words);
  if (binding.route == Route::kToSecondMpi) return pass_on_unrecorded(function, entry, words);
  if (binding.route == Route::kFromMpiOrCallback && !(is_in_callback() && is_probe_code(caller))) {
    const Thread* thread = PerThread<Thread>::get_if_present();
    if (thread == nullptr || !is_nested(*thread, frame)) return pass_to(function, entry, words);
  }
  Thread* thread = PerThread<Thread>::get();
  if (thread == nullptr || !thread->usable()) return pass_on_unrecorded(function, entry, words);

  std::optional<Entry> wide;
  if (binding.route == Route::kRecordIlp64) wide.emplace(entry).ilp64 = true;
  const Arguments arguments(AnyEntry(wide ? *wide : entry), words);
  const MpiFunction& spec = arguments.spec;
  const bool nested = is_nested(*thread, frame);
  if (nested) thread->take_over_repeat();
  const OpenCall outer = nested ? thread->call : OpenCall{};
  const Freed freed =
      spec.frees && handles_are_readable(arguments) ? handle_to_free(arguments, *thread) : Freed{};
  if (nested && continues(outer, entry, *thread, freed)) return pass_to(function, entry, words);

  if (nested && entry.profiling) {
    // The call may be a profiling tool's own, so treat it as internal: track only what it frees.
    caller = reinterpret_cast<const void*>(&intercept);
  } else if (!nested && binding.route == Route::kFromFortran) {
    caller = caller_of_fortran_library(binding);
  }
  Site* site = thread->site(spec, caller, nested);
  if (site == nullptr) return pass_on_unrecorded(function, entry, words);
  return record_uncached(binding, arguments, *thread, *site, caller, frame, outer, freed);
}

[[gnu::cold, gnu::noinline]] Word bind_and_dispatch(const Entry& entry, Word* words,
                                                    const void* caller, uintptr_t frame) {
  Binding spare;
  const Binding& binding = bind(entry, caller, spare);
  if (binding.function == nullptr) return fail_as_missing(entry, words);
  return dispatch(binding, entry, words, caller, frame);
}

// A query has no site, and leaves the thread's state alone, so a tight loop stays one.
Word check_query(const Binding& binding, const Entry& entry, Word* words, uintptr_t frame) {
  Thread* thread = PerThread<Thread>::get_if_present();
  if (binding.route != Route::kRecord || !recording() || !library_is_recorded() ||
      (thread != nullptr && thread->in_call()) || is_in_callback()) [[unlikely]] {
    return pass_to(binding.function, entry, words);
  }
  if (observe(mpi_record().state) == format::MpiState::kNotInitialized) [[unlikely]]
    notice_initialization();
  const Arguments arguments(AnyEntry(entry), words);
  CheckedCall call{arguments, format::kNoIndex, nullptr, frame, handles_are_readable(arguments)};
  if (arguments.spec.comm != kAbsent && call.readable) {
    const Handle comm = arguments.handle(ObjectKind::kCommunicator, arguments.spec.comm);
    call.communicator =
        thread != nullptr ? thread->communicators.find(comm) : Communicator::find(comm);
  }
  check_arguments(call);
  const Word result = pass_to(binding.function, entry, words);
  if (arguments.fortran() && arguments.address(entry.error) == nullptr) return result;
  if (const int error = error_of(arguments, result); error != 0) [[unlikely]]
    call_failed({error, false, arguments.spec.name});
  return result;
}

[[gnu::cold, gnu::noinline]] Word bind_and_check_query(const Entry& entry, Word* words,
                                                       const void* caller, uintptr_t frame) {
  Binding spare;
  const Binding& binding = bind(entry, caller, spare);
  if (binding.function == nullptr) return fail_as_missing(entry, words);
  return check_query(binding, entry, words, frame);
}

}  // namespace

Word intercept_query(const Entry& entry, Word* words, const void* caller, uintptr_t frame) {
  const Binding* binding = known_binding(entry, caller);
  return binding != nullptr ? check_query(*binding, entry, words, frame)
                            : bind_and_check_query(entry, words, caller, frame);
}

Word intercept(const Entry& entry, Word* words, const void* caller, uintptr_t frame) {
  return entry.cacheable ? intercept_cacheable<AnyEntry>(entry, words, caller, frame)
                         : intercept_uncached(entry, words, caller, frame);
}

Word intercept_uncached(const Entry& entry, Word* words, const void* caller, uintptr_t frame) {
  if (void* function = rest_of_fortran_call(entry, frame)) return pass_to(function, entry, words);
  const Binding* binding = known_binding(entry, caller);
  if (binding == nullptr) [[unlikely]]
    return bind_and_dispatch(entry, words, caller, frame);
  return dispatch(*binding, entry, words, caller, frame);
}

}  // namespace hpcdiag::probe::mpi
