// Records a timed call, of any function.
#pragma once

#include "libprobe/base/clock.hpp"
#include "libprobe/collectors/mpi/accounting/clock_sync.hpp"
#include "libprobe/collectors/mpi/accounting/payload.hpp"
#include "libprobe/collectors/mpi/calls/callbacks.hpp"
#include "libprobe/collectors/mpi/calls/failures.hpp"
#include "libprobe/collectors/mpi/calls/files.hpp"
#include "libprobe/collectors/mpi/calls/handles.hpp"
#include "libprobe/collectors/mpi/calls/library.hpp"
#include "libprobe/collectors/mpi/calls/progress.hpp"
#include "libprobe/collectors/mpi/calls/requests.hpp"
#include "libprobe/collectors/mpi/checks/checks.hpp"
#include "libprobe/collectors/mpi/checks/collectives.hpp"
#include "libprobe/collectors/mpi/checks/messages.hpp"
#include "libprobe/collectors/mpi/checks/windows.hpp"
#include "libprobe/collectors/mpi/objects/sessions.hpp"

namespace hpcdiag::probe::mpi {

// Whether a test or probe has returned without a result.
bool found_nothing(auto arguments) {
  const MpiFunction& spec = arguments.spec;
  if (spec.flag != kAbsent) return *arguments.template address<int>(spec.flag) == 0;
  return spec.outcount != kAbsent && *arguments.template address<int>(spec.outcount) <= 0;
}

// Replaces MPI_STATUS_IGNORE by `spare`, or MPI_STATUSES_IGNORE by an array of `count` statuses.
void ask_for_status(auto arguments, Thread& thread, Status& spare, uint32_t count) {
  const MpiFunction& spec = arguments.spec;
  if (!needs_status(arguments)) return;
  Status* statuses = &spare;
  if (spec.n != kAbsent && spec.index == kAbsent) {
    statuses = count == 0 ? nullptr : thread.spare_statuses.get(count);
  } else {
    spare = {};
  }
  if (statuses != nullptr) arguments.replace(spec.status, statuses);
}

template <class Args>
class CallRecorder {
 public:
  // `cached` is null without an entry in the call-site cache. `nested` is for a call from inside
  // another. `readable` is from handles_are_readable().
  CallRecorder(Args arguments, Thread& thread, Site& site, CachedCall* cached, bool nested,
               bool readable)
      : arguments_(arguments),
        thread_(thread),
        site_(site),
        cached_(cached),
        requests_(arguments, thread, nested && site.internal()),
        nested_(nested),
        internal_(nested && site.internal()),
        readable_(readable) {}

  // `spare` takes the place of a status that the job ignores.
  void before(Status& spare) {
    const MpiFunction& spec = arguments_.spec;
    if (!internal_) [[likely]] {
      if (cached_ != nullptr) {
        envelope_ = cached_->envelope(arguments_.integer_or_0(spec.tag),
                                      arguments_.integer_or_0(spec.recvtag));
      } else if (made_on(spec) && readable_) {
        envelope_ = read_envelope(arguments_, thread_.communicators.of_call(arguments_));
      }
      if (!nested_) log_call(*thread_.log_entry, place(), arguments_);
      if (is_numbered_collective(spec) && envelope_.communicator != nullptr)
        envelope_.communicator->enter_collective(site_.index());
      publish_current_call(*thread_.record, envelope_);
      // If this call is not nested, an exception from an error handler has left the state set.
      from_callback_ = format::in_callback(*thread_.record);
      if (nested_ || from_callback_) publish_callback_state(*thread_.record, false);
      if (cached_ == nullptr) check_before(checked());
      if (cached_ != nullptr && spec.win != kAbsent)
        windows::before_cached_call(arguments_, *cached_, thread_.call.frame);
      if (cached_ != nullptr) messages::before_cached_call(arguments_, *cached_);
      if (is_numbered_collective(spec) && envelope_.communicator != nullptr)
        collectives::before_timed_call(arguments_, *envelope_.communicator, site_.index(), cached_);
      if (spec.callbacks != 0) wrap_callbacks(arguments_.any());
      if (spec.category == CallCategory::kEnvironment) before_environment_call(arguments_.any());
      if (spec.category == CallCategory::kIo && !nested_) before_file_call(arguments_.any());
      if (spec.action == Action::kSessionFinalize && readable_)
        before_session_finalize(arguments_.any());
    }
    if (spec.frees) before_free(spec, thread_);
    if (spec.request != kAbsent && readable_) requests_.save();
    if (spec.status != kAbsent && !internal_)
      ask_for_status(arguments_, thread_, spare, nested_ ? 0 : requests_.count());
  }

  // Call this between `before` and `after`, with the clock readings around the call.
  void took(uint64_t start, uint64_t end) {
    if (nested_) [[unlikely]] {
      timing_ = {start, 0, end - std::min(start, end)};
      return;
    }
    timing_ = thread_.stopwatch.measure(start, end);
    gap_record_ =
        cached_ != nullptr ? cached_->gap_record : &site_.gap_from(thread_.record->last_site);
  }

  // In place of `before`, for a call that began as a repeat. Only its outputs are left of its
  // arguments.
  void resume() {
    const MpiFunction& spec = arguments_.spec;
    format::MpiLogRecord& logged = *thread_.log_entry;
    if (spec.is_poll()) log_call(logged, cached_->place, arguments_);
    envelope_ = cached_->envelope(spec.tag == kAbsent ? 0 : logged.tag,
                                  spec.recvtag == kAbsent ? 0 : logged.receive_tag);
    if (spec.request != kAbsent) requests_.resume();
    measured_ = false;
  }

  void returned(int error) {
    if (!nested_) thread_.log_entry->result = error;
    if (error != 0 && !internal_) [[unlikely]]
      call_failed({error, false});
    if (cached_ == nullptr && !internal_) check_after(checked(), error);
    if (cached_ != nullptr && arguments_.spec.win != kAbsent && error != 0)
      windows::after_failure(cached_->communicator);
  }

  // Returns the bytes that the call moved.
  uint64_t after(bool succeeded, Freed freed) {
    const MpiFunction& spec = arguments_.spec;
    const bool empty_poll = succeeded && found_nothing(arguments_);
    // The poll that finds something is charged with the time of the empty ones before it.
    const uint64_t spent = timing_.ticks + (may_find_nothing(spec) ? thread_.polled_ticks : 0);
    if (!nested_) begin_trace(empty_poll);
    uint64_t bytes = 0;
    if (spec.category == CallCategory::kEnvironment && succeeded && !internal_)
      after_environment_call(arguments_.any());
    if (spec.action == Action::kSessionInit && succeeded && !internal_)
      after_session_init(arguments_.any());
    if (spec.category == CallCategory::kPointToPoint && !internal_) {
      succeeded ? messages::after_success(arguments_, site_.index())
                : messages::after_failure(spec, envelope_);
    }
    if (spec.request != kAbsent) {
      bytes = requests_.record_outcome(
          succeeded, {site_, cached_ == nullptr ? 0 : cached_->key, spent, trace_});
    } else if (succeeded && !empty_poll && (readable_ || spec.action == Action::kSessionInit)) {
      if (spec.frees && freed.handle != 0) track_freed(arguments_.any(), thread_, freed);
      if (!internal_) bytes = record_success(spent);
    }
    if (internal_) [[unlikely]]
      return bytes;
    const Communicator* collective =
        spec.is_blocking_collective() ? envelope_.communicator : nullptr;
    site_.count_call(bytes, timing_.ticks, measured_ || timing_.ticks >= kShortestDelayTicks,
                     collective == nullptr ? 0 : collective->group());
    if (collective != nullptr && succeeded && measured_ &&
        is_clock_sync_candidate(collective->collectives()))
      record_clock_sync(spec, *collective, bytes, timing_.start);
    if (ends_program_step(spec)) thread_.objects->next_step();
    if (nested_) [[unlikely]] {
      // What the outer call waits for may have been overwritten.
      publish_current_call(*thread_.record, {});
      thread_.log_entry->requests = 0;
      publish_callback_state(*thread_.record, from_callback_);
      return bytes;
    }
    if (trace_ != nullptr)
      trace_->end({envelope_.source, envelope_.receive_tag, envelope_.communicator_index, bytes});
    count_gap_and_progress(empty_poll, collective);
    if (spec.category == CallCategory::kIo)
      after_file_call(arguments_.any(), succeeded && readable_, freed.handle, bytes, timing_);
    announce({HostCall::Kind::kMpi, spec.name, timing_.start, timing_.ticks});
    return bytes;
  }

  bool is_cached() const { return cached_ != nullptr; }
  const Envelope& envelope() const { return envelope_; }
  format::MpiLogRecord::Place place() const {
    return {site_.index(), envelope_.communicator_index, envelope_.dest, envelope_.source};
  }
  const Timing& timing() const { return timing_; }
  format::MpiGapRecord* gap_record() const { return gap_record_; }

 private:
  CheckedCall checked() const {
    return {arguments_.any(), site_.index(), envelope_.communicator, thread_.call.frame,
            readable_,        nested_,       thread_.objects};
  }

  Handle comm() const { return arguments_.handle(ObjectKind::kCommunicator, arguments_.spec.comm); }

  // Polls that follow each other at once are one event, with the one that finds something.
  void begin_trace(bool empty_poll) {
    const format::MpiThreadRecord& record = *thread_.record;
    const bool polling =
        may_find_nothing(arguments_.spec) && follows_poll_at_once(thread_, timing_);
    if (record.polls != 0 && !polling)
      Trace::add_polls(record.last_site, thread_.spinning_since, timing_.start - timing_.gap);
    if (empty_poll) return;
    const uint64_t start = polling ? thread_.spinning_since : timing_.start;
    const uint64_t end = timing_.start + timing_.ticks;
    if (!timeline::wants(end - start + timing_.gap, gap_record_->count))
      return thread_.trace.skip(record.progress);
    trace_ = &thread_.trace;
    trace_->begin(site_.index(), start, end, record.progress);
  }

  void count_gap_and_progress(bool empty_poll, const Communicator* collective) {
    if (collective != nullptr) count_collective(thread_, *gap_record_, collective);
    count_gap(*gap_record_, timing_);
    count_gap_details(thread_, *gap_record_, timing_.gap);
    thread_.record->last_site = site_.index();
    thread_.record->left_ticks = thread_.stopwatch.last_return();
    if (empty_poll) {
      count_empty_poll(thread_, *gap_record_, timing_, follows_poll_at_once(thread_, timing_));
    } else {
      count_progress(thread_, timing_);
    }
  }

  // Returns the bytes that the call moved.
  uint64_t record_success(uint64_t ticks) {
    const MpiFunction& spec = arguments_.spec;
    if (spec.action == Action::kGetContents) {
      track_type_contents(arguments_.any(), thread_, site_);
      return 0;
    }
    if (spec.comm != kAbsent && envelope_.communicator == nullptr) [[unlikely]]
      envelope_ = read_envelope(arguments_, Communicator::add_unseen(comm()));
    const uint64_t bytes =
        cached_ == nullptr ? payload_bytes(arguments_, site_.type_size) : cached_bytes();
    const bool moves_data = !spec.is_persistent();
    if (spec.category == CallCategory::kPointToPoint && moves_data) {
      count_sent(site_, envelope_, bytes, ticks, trace_);
      if (spec.status != kAbsent) count_arrival(arguments_, site_, envelope_, ticks, trace_);
    }
    track_new(spec.makes, bytes);
    track_new(spec.also_makes, bytes);
    return moves_data ? bytes : 0;
  }

  uint64_t cached_bytes() const {
    if (!has_bytes_in_status(arguments_.spec))
      return cached_->bytes(arguments_.spec, thread_.log_entry->count);
    return envelope_.source == format::kNoPeer ? 0 : written_status(arguments_).bytes();
  }

  void track_new(HandleParameter made, uint64_t bytes) {
    if (!made) return;
    if (made.kind != ObjectKind::kRequest && made.kind != ObjectKind::kPersistentRequest)
      return track_created(arguments_.any(), thread_, site_, made);
    const void* variable = arguments_.address(made.position);
    const Handle handle = arguments_.handle_at(made.kind, variable);
    if (handle == abi[made.kind].null) return;
    if (cached_ != nullptr) {
      ask_for_statuses_if_needed(cached_->request.operation.flags, bytes, envelope_.receive_tag);
      ++thread_.live_requests;
      return thread_.objects->begin_recent(
          {variable, handle, &cached_->request, static_cast<uint32_t>(bytes),
           request_tag(arguments_.spec, *cached_, envelope_.tag, envelope_.receive_tag),
           thread_.record->progress});
    }
    const Operation operation = operation_of(arguments_, envelope_, bytes);
    if (made.kind == ObjectKind::kRequest) {
      begin_request(thread_, site_, variable, handle, operation);
    } else {
      begin_persistent(thread_, site_, handle, variable, operation);
    }
  }

  Args arguments_;
  Thread& thread_;
  Site& site_;
  CachedCall* cached_;
  Requests<Args> requests_;
  Envelope envelope_;
  format::MpiGapRecord* gap_record_ = nullptr;
  Trace* trace_ = nullptr;  // null unless the call is on the timeline
  Timing timing_;
  bool measured_ = true;
  bool from_callback_ = false;
  bool nested_;
  bool internal_;
  bool readable_;
};

}  // namespace hpcdiag::probe::mpi
