// Records a call that repeats in a tight loop: see accounting/batch.hpp. These templates serve
// every function and language.
#pragma once

#include "libprobe/collectors/mpi/wrappers/intercept.hpp"

namespace hpcdiag::probe::mpi {

// What is left of a call's arguments after it: see outputs_of.
using Outputs = std::array<Word, kMostWords>;

// These are for a repeat whose call has returned. The first ends it, and returns `result`.
Word finish_as_timed(const Entry& entry, Outputs& outputs, Thread& thread, uintptr_t frame,
                     Word result);
void end_last_requests(const Entry& entry, Outputs& outputs, Thread& thread, uint32_t count);

// Whether the call can be counted as a repeat of `cached`. It has not been checked by MPI yet.
bool is_repeat(auto arguments, const Thread& thread, const CachedCall& cached, uint64_t key) {
  const MpiFunction& spec = arguments.spec;
  return key == cached.repeat_key && cached.fits(arguments) && !thread.batch.must_end() &&
         thread.batch.has_room(*thread.record, spec.is_poll()) &&
         (!is_numbered_collective(spec) ||
          cached.collective.fits(arguments, cached.communicator->collectives())) &&
         (spec.request == kAbsent ||
          (arguments.address(spec.request) != nullptr &&
           static_cast<uint32_t>(request_count(arguments)) <= kRepeatRequests));
}

// The arguments that matter after the call. The others need not be kept during it.
Outputs outputs_of(auto arguments) {
  Outputs outputs;
  const MpiFunction& spec = arguments.spec;
  const auto keep = [&](Position position) {
    if (position != kAbsent) outputs[position] = arguments.words()[position];
  };
  keep(spec.request);
  keep(spec.n);
  keep(spec.status);
  keep(spec.flag);
  keep(spec.index);
  keep(spec.outcount);
  keep(spec.indices);
  keep(spec.makes.position);
  if (spec.is_poll()) keep(spec.recvtag);
  keep(arguments.entry().error);
  return outputs;
}

bool has_usual_outcome(auto arguments, const CachedCall& cached, Word result) {
  const MpiFunction& spec = arguments.spec;
  if (error_of(arguments, result) != 0 || found_nothing(arguments) != spec.is_poll()) return false;
  if (spec.is_poll() || spec.request != kAbsent || spec.status == kAbsent) return true;
  const StatusView status = written_status(arguments);
  return status.source() == cached.arrived_from &&
         (!has_bytes_in_status(spec) || cached.arrived_bytes.contains(status.bytes()));
}

void begin_repeated_request(auto arguments, Thread& thread, CachedCall& cached, uint32_t bytes,
                            int32_t tag) {
  const void* variable = arguments.address(arguments.spec.makes.position);
  const Handle handle = arguments.handle_at(ObjectKind::kRequest, variable);
  const uint64_t order = thread.record->progress;
  if (!thread.objects->begin_routine({variable, handle, &cached.request, bytes, tag, order}))
      [[unlikely]] {
    if (handle == abi[ObjectKind::kRequest].null) return;
    thread.objects->begin_recent({variable, handle, &cached.request, bytes, tag, order});
  }
  ++thread.live_requests;
}

// The rest of a repeat that has made progress.
void count_repeat(auto arguments, Thread& thread, CachedCall& cached) {
  const MpiFunction& spec = arguments.spec;
  const format::MpiLogRecord& logged = *thread.log_entry;
  format::MpiRepeatRecord& repeats = *cached.repeats;
  const uint64_t bytes = has_bytes_in_status(spec) ? written_status(arguments).bytes()
                                                   : cached.bytes(spec, logged.count);
  const int32_t tag = request_tag(spec, cached, logged.tag, logged.receive_tag);
  add(repeats.count, 1);
  if (counted_buffer(spec).type != kAbsent) add(repeats.bytes, bytes);
  if (spec.dest != kAbsent) repeats.tag = spec.recvtag == kAbsent ? tag : logged.tag;
  if (spec.is_blocking_collective())
    count_collective(thread, *cached.gap_record, cached.communicator);
  if (spec.request != kAbsent) {
    if (const uint32_t left = end_routine_requests(arguments, thread, cached)) [[unlikely]] {
      Outputs outputs = outputs_of(arguments);
      end_last_requests(arguments.entry(), outputs, thread, left);
    }
  } else if (spec.makes) {
    begin_repeated_request(arguments, thread, cached, bytes, tag);
  } else if (spec.status != kAbsent && cached.arrived != nullptr) {
    add_message(*cached.arrived, written_status(arguments).bytes(), cached.estimated_ticks);
  }
  if (!arguments.kIsFixed) messages::after_success(arguments, cached.place.site);
  if (ends_program_step(spec)) thread.objects->next_step(!arguments.kIsFixed);
  thread.count_progress();
}

// The thread must not be in a call. A frequent function's wrapper has tallied the message already.
Word repeat(auto arguments, Thread& thread, CachedCall& cached, uintptr_t frame) {
  const MpiFunction& spec = arguments.spec;
  format::MpiThreadRecord& record = *thread.record;
  if (arguments.fortran()) {
    thread.call.fortran_function = spec.id;
    const Position error = arguments.entry().error;
    if (arguments.address(error) == nullptr) arguments.replace(error, &thread.repeat_error);
  }
  if (spec.status != kAbsent && needs_status(arguments))
    arguments.replace(spec.status, thread.repeat_statuses.data());
  if (!spec.is_poll()) log_call(*thread.log_entry, cached.place, arguments);
  thread.call.frame = frame;
  if (!arguments.kIsFixed) messages::before_cached_call(arguments, cached);
  thread.call_site_cache.advance(cached);
  if (is_numbered_collective(spec))
    cached.collective.count(cached.communicator->enter_collective(cached.place.site));
  if (spec.win != kAbsent) windows::before_cached_call(arguments, cached, frame);
  if (spec.request != kAbsent) {
    thread.call.latest_serial = LiveObjects::latest_serial();
    read_requests(arguments, request_count(arguments), record.awaited.data());
  }
  publish(record.current_site, cached.place.site);
  const Word result = pass_to(cached.function, arguments);

  if (PerThread<Thread>::get_if_present() != &thread || thread.batch.must_end() ||
      !has_usual_outcome(arguments, cached, result)) [[unlikely]] {
    Outputs outputs = outputs_of(arguments);
    return finish_as_timed(arguments.entry(), outputs, thread, frame, result);
  }
  publish(thread.record->current_site, format::kNoIndex);
  if (spec.is_poll()) {
    add(cached.repeats->count, 1);
    add(thread.record->polls, 1);
  } else {
    count_repeat(arguments, thread, cached);
  }
  thread.call.frame = 0;
  if (arguments.fortran()) thread.call.fortran_function = OpenCall::kNoFunction;
  return 0;
}

}  // namespace hpcdiag::probe::mpi
