// Runs a call between two readings of the clock, as all are but the repeats in a tight loop.
#pragma once

#include "libprobe/collectors/mpi/wrappers/intercept.hpp"

namespace hpcdiag::probe::mpi {

// Not for a nested call. `repeatable` is its cache entry, if it could have been a repeat.
inline void before_timed_call(Thread& thread, const CachedCall* repeatable) {
  if (!thread.stopwatch.is_measuring_gap() && !thread.batch.is_open()) [[likely]]
    return;
  const uint64_t now = ticks();
  thread.stopwatch.enter_probe(now);
  if (thread.batch.is_open()) thread.end_batch({now, repeatable});
}

// `outer` is the call that this one is nested in, if any. `after(succeeded, bytes)` runs once the
// call has been recorded.
Word run_timed(void* function, auto arguments, Thread& thread, auto& call, MpiCallPlace place,
               const OpenCall& outer, Freed freed, auto after) {
  const Entry& entry = arguments.entry();
  const bool nested = outer.frame != 0;
  thread.call = {place,
                 freed.handle,
                 outer.saved_handles,
                 entry.fortran() ? arguments.spec.id : OpenCall::kNoFunction,
                 0,
                 true,
                 call.is_cached(),
                 &entry,
                 arguments.words()};
  Status status;
  int64_t spare_error = 0;
  call.before(status);
  if (entry.fortran() && arguments.address(entry.error) == nullptr)
    arguments.replace(entry.error, &spare_error);

  const uint64_t start = ticks();
  if (!nested) publish(thread.record->entered_ticks, start);
  publish(thread.record->current_site, place.site);
  const Word result = pass_to(function, arguments);
  const uint64_t end = ticks();
  if (changed_thread(thread)) [[unlikely]]
    return result;

  publish(thread.record->current_site, outer.site);
  const int error = error_of(arguments, result);
  call.returned(error);
  call.took(start, end);
  const bool ok = succeeded(arguments, error);
  after(ok, call.after(ok, freed));
  thread.call = outer;
  return result;
}

// Lets the calls of a tight loop become repeats, and opens a batch of them.
void after_call_in_tight_loop(Arguments arguments, Thread& thread, CachedCall& cached, bool usual);

void after_cached_call(auto arguments, Thread& thread, CachedCall& cached, const Timing& timing,
                       bool measured_success) {
  const bool usual = measured_success && found_nothing(arguments) == arguments.spec.is_poll();
  thread.stopwatch.learn(&cached, timing, usual);
  if (thread.stopwatch.in_tight_loop() && !thread.stopwatch.is_in_doubt() &&
      (arguments.spec.is_poll() || thread.stopwatch.may_skip_clock_for_waits())) [[unlikely]]
    after_call_in_tight_loop(arguments.any(), thread, cached, usual);
}

// For a call that fits the predicted cache entry.
Word record_cached(auto arguments, Thread& thread, CachedCall& cached, uintptr_t frame) {
  if (thread.batch.is_open() && !cached.has_usual_gap()) [[unlikely]]
    thread.call_site_cache.latest().repeat_key = 0;  // so that this gap is measured the next time
  before_timed_call(thread, cached.repeat_key != 0 ? &cached : nullptr);
  thread.call_site_cache.advance(cached);
  CallRecorder call(arguments, thread, *cached.site, &cached, false, true);
  return run_timed(cached.function, arguments, thread, call, {frame, cached.place.site}, {}, {},
                   [&](bool succeeded, uint64_t /*bytes*/) {
                     after_cached_call(arguments, thread, cached, call.timing(), succeeded);
                   });
}

}  // namespace hpcdiag::probe::mpi
