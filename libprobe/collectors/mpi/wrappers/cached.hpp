// Looks a call up in the call-site cache, and records it as a repeat or as a timed call. The
// templates are compiled once for any function, and again for each of the frequent ones.
#pragma once

#include "libprobe/collectors/mpi/wrappers/repeat.hpp"
#include "libprobe/collectors/mpi/wrappers/timed.hpp"

namespace hpcdiag::probe::mpi {

// All of a script's lines reach MPI from the same few addresses.
inline uint64_t cache_key(const Thread& thread, const Entry& entry, const void* caller) {
  const uint64_t script = python::has_started() ? python::position() : 0;
  return thread.call_site_cache.key_of(entry, reinterpret_cast<uintptr_t>(caller) + script);
}

// Null if the call has no entry that fits. Otherwise that entry becomes the prediction.
CachedCall* find_cached(auto arguments, Thread& thread, uint64_t key) {
  CallSiteCache& cache = thread.call_site_cache;
  const auto fits = [&](const CachedCall& cached) {
    return cached.key == key && cached.fits(arguments);
  };
  if (fits(cache.predicted())) [[likely]]
    return &cache.predicted();
  CachedCall* cached = cache.find(cache.hash_of(arguments, key, thread.record->last_site));
  if (cached == nullptr || !fits(*cached)) return nullptr;
  if (thread.batch.is_open()) thread.batch.change_course(cached);
  cache.predict(*cached);
  return cached;
}

template <class Which>
[[gnu::noinline, gnu::flatten]] Word intercept_cacheable(const Entry& entry, Word* words,
                                                         const void* caller, uintptr_t frame) {
  Thread* thread = PerThread<Thread>::get_if_present();
  if (thread != nullptr && !thread->in_call() && recording()) [[likely]] {
    const BasicArguments arguments(Which(entry), words);
    const uint64_t key = cache_key(*thread, entry, caller);
    thread->update_last_site();
    if (CachedCall* cached = find_cached(arguments, *thread, key)) [[likely]] {
      return is_repeat(arguments, *thread, *cached, key)
                 ? repeat(arguments, *thread, *cached, frame)
                 : record_cached(arguments, *thread, *cached, frame);
    }
  }
  return intercept_uncached(entry, words, caller, frame);
}

// The body of a frequent function's wrapper. A predicted repeat needs no call but MPI's. The frame
// and the return address are asked for at each use, which keeps them out of registers.
template <const Entry& kEntry, class Function, class... Words>
[[gnu::always_inline]] inline Word intercept_frequent(Words... given) {
  static_assert(kEntry.cacheable);
  if (Thread* thread = PerThread<Thread>::get_if_present()) [[likely]] {
    if (thread->in_call()) [[unlikely]] {
      void* function =
          kEntry.fortran() ? nullptr : rest_of_fortran_call(kEntry, HPCDIAG_CALLER_FRAME);
      if (function != nullptr) [[likely]]
        return reinterpret_cast<Word (*)(Words...)>(function)(given...);
    } else if constexpr (!kEntry.profiling) {
      std::array<Word, sizeof...(given)> words = {given...};
      const BasicArguments<FixedEntry<kEntry>> arguments({}, words.data());
      const CallSiteCache& cache = thread->call_site_cache;
      const uint64_t key =
          cache.key_of(kEntry, reinterpret_cast<uintptr_t>(__builtin_return_address(0)));
      CachedCall& cached = cache.predicted();
      if (is_repeat(arguments, *thread, cached, key) &&
          messages::count_if_routine(arguments, cached)) [[likely]]
        return repeat(arguments, *thread, cached, HPCDIAG_CALLER_FRAME);
    }
  }
  // A second array, so that the first can stay in registers.
  std::array<Word, passed_words(sizeof...(given))> words = {given...};
  return intercept_cacheable<Function>(kEntry, words.data(), __builtin_return_address(0),
                                       HPCDIAG_CALLER_FRAME);
}

}  // namespace hpcdiag::probe::mpi
