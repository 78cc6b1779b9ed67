#include "libprobe/collectors/mpi/wrappers/repeat.hpp"

#include "libprobe/collectors/mpi/wrappers/timed.hpp"

namespace hpcdiag::probe::mpi {

void after_call_in_tight_loop(Arguments arguments, Thread& thread, CachedCall& cached, bool usual) {
  Stopwatch& stopwatch = thread.stopwatch;
  if (usual) {
    const MpiFunction& spec = arguments.spec;
    const bool has_source = spec.source != kAbsent && spec.status != kAbsent && !spec.is_poll();
    allow_repeats(cached, has_source ? written_status(arguments).source() : 0);
  }
  thread.batch.open_if_due(*thread.record, cached, stopwatch);
  if (thread.batch.is_open()) {
    publish(thread.record->entered_ticks, stopwatch.last_return());  // near enough, for any repeat
  } else {
    stopwatch.leave_probe();
  }
}

Word finish_as_timed(const Entry& entry, Outputs& outputs, Thread& thread, uintptr_t frame,
                     Word result) {
  const uint64_t end = ticks();
  if (changed_thread(thread)) return result;
  if (thread.call.frame != frame) {  // another user-level thread has made a call meanwhile
    lose(format::Evidence::kLifetimes);
    return result;
  }
  const Arguments arguments(AnyEntry(entry), outputs.data());
  CachedCall& cached = thread.call_site_cache.latest();
  thread.take_over_repeat();
  publish(thread.record->current_site, format::kNoIndex);
  const int error = error_of(arguments, result);
  if (error != 0) call_failed({error, false});
  const bool ok = succeeded(arguments, error);
  thread.end_batch(
      {end, &cached, true, arguments.spec.is_poll() && ok && !found_nothing(arguments)});
  thread.record->last_site = cached.gap_record->from_site;

  CallRecorder call(arguments, thread, *cached.site, &cached, false, true);
  call.resume();
  thread.log_entry->result = error;
  if (error != 0 && arguments.spec.win != kAbsent) windows::after_failure(cached.communicator);
  const uint64_t gap = cached.usual_gap.value() >> MeanTicks::kFractionBits;
  call.took(std::min(end, thread.stopwatch.last_return() + gap), end);
  call.after(ok, {});
  after_cached_call(arguments, thread, cached, call.timing(), false);
  thread.call = {};
  return result;
}

void end_last_requests(const Entry& entry, Outputs& outputs, Thread& thread, uint32_t count) {
  const CachedCall& cached = thread.call_site_cache.latest();
  Requests requests(Arguments(AnyEntry(entry), outputs.data()), thread, false);
  requests.resume();
  for (uint32_t element = 0; element < requests.count(); ++element) {
    thread.saved_handles[element] = element < requests.count() - count
                                        ? abi[ObjectKind::kRequest].null
                                        : thread.record->awaited[element];
  }
  requests.record_outcome(true, {*cached.site, cached.key, cached.estimated_ticks, nullptr});
}

}  // namespace hpcdiag::probe::mpi
