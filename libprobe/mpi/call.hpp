// The recording of one call. All inline, so that a hot entry point keeps only what its spec needs.
#pragma once

#include "libprobe/core/clock.hpp"
#include "libprobe/mpi/handles.hpp"
#include "libprobe/mpi/payload.hpp"
#include "libprobe/mpi/progress.hpp"
#include "libprobe/mpi/requests.hpp"

namespace hpcdiag::probe::mpi {

class Call {
 public:
  // Without `readable`, Fortran handles may not be converted.
  Call(Arguments arguments, Thread& thread, Site& site, bool nested, bool readable)
      : arguments_(arguments),
        thread_(thread),
        site_(site),
        requests_(arguments, thread, site),
        nested_(nested),
        readable_(readable) {}

  // `spare` takes the place of a status that the job ignores.
  void before(Status& spare) {
    const CallSpec& spec = arguments_.spec;
    if (!site_.internal()) [[likely]] {
      if (spec.comm != kAbsent && readable_)
        envelope_ = read_envelope(arguments_, thread_.communicators.find(comm()));
      if (spec.is_collective_on_comm() && envelope_.communicator != nullptr)
        envelope_.communicator->enter_collective(site_.index());
      show_current_call(*thread_.record, envelope_);
      if (spec.category == CallCategory::kEnvironment) before_environment_call(arguments_);
    }
    if (spec.request != kAbsent && readable_) requests_.save();
    if (spec.status != kAbsent && !site_.internal()) ask_for_status(spare);
  }

  void after(bool succeeded, Freed freed, uint64_t start, uint64_t ticks) {
    const CallSpec& spec = arguments_.spec;
    const bool fruitless = succeeded && found_nothing();
    // What ends a run of polls stands for all of them.
    const uint64_t spent = ticks + (polls() ? thread_.polled_ticks : 0);
    uint64_t bytes = 0;
    if (spec.category == CallCategory::kEnvironment && succeeded && !site_.internal())
      after_environment_call(arguments_);
    if (spec.request != kAbsent) {
      bytes = requests_.follow(succeeded, spent);
    } else if (succeeded && !fruitless && (readable_ || spec.action == Action::kSessionInit)) {
      if (spec.frees && freed.handle != 0) follow_freed(arguments_, thread_, freed);
      if (!site_.internal()) bytes = follow_success(spent);
    }
    if (site_.internal()) [[unlikely]]
      return;
    const Communicator* collective =
        spec.is_blocking_collective() ? envelope_.communicator : nullptr;
    site_.count_call(bytes, ticks, collective == nullptr ? 0 : collective->group());
    if (waits_for_communication()) thread_.objects->next_step();
    if (nested_) [[unlikely]]
      return show_current_call(*thread_.record, {});
    count_progress(thread_, site_, {start, ticks, fruitless, collective});
    announce({HostCall::Kind::kMpi, spec.name, start, ticks});
  }

 private:
  Handle comm() const { return arguments_.handle(ObjectKind::kCommunicator, arguments_.spec.comm); }

  bool polls() const {
    return arguments_.spec.flag != kAbsent || arguments_.spec.outcount != kAbsent;
  }

  bool found_nothing() const {
    const CallSpec& spec = arguments_.spec;
    if (spec.flag != kAbsent) return *arguments_.address<int>(spec.flag) == 0;
    return spec.outcount != kAbsent && *arguments_.address<int>(spec.outcount) <= 0;
  }

  bool waits_for_communication() const {
    const CallSpec& spec = arguments_.spec;
    if (spec.category == CallCategory::kCompletion) return spec.action == Action::kComplete;
    return !spec.makes && spec.category != CallCategory::kHandle;
  }

  void ask_for_status(Status& spare) {
    const CallSpec& spec = arguments_.spec;
    if (spec.request != kAbsent && !completions_need_statuses.load(std::memory_order_relaxed))
      return;
    if (!status_is_ignored(arguments_)) return;
    Status* statuses = &spare;
    if (spec.has_many_statuses()) {
      statuses = nested_ || requests_.count() == 0 ? nullptr
                                                   : thread_.spare_statuses.get(requests_.count());
    } else {
      spare = {};
    }
    if (statuses != nullptr) arguments_.replace(spec.status, statuses);
  }

  // Returns the bytes that the call moved.
  uint64_t follow_success(uint64_t ticks) {
    const CallSpec& spec = arguments_.spec;
    if (spec.action == Action::kGetContents) {
      follow_type_contents(arguments_, thread_, site_);
      return 0;
    }
    if (spec.comm != kAbsent && envelope_.communicator == nullptr) [[unlikely]]
      envelope_ = read_envelope(arguments_, Communicator::adopt(comm()));
    const uint64_t bytes = payload_bytes(arguments_, site_.type_size);
    const bool moves_data = !spec.makes_a(ObjectKind::kPersistentRequest);
    if (spec.category == CallCategory::kPointToPoint && moves_data) {
      count_sent(site_, envelope_, bytes, ticks);
      if (spec.status != kAbsent) count_arrival(arguments_, site_, envelope_, ticks);
    }
    follow_new(spec.makes, bytes);
    follow_new(spec.also_makes, bytes);
    return moves_data ? bytes : 0;
  }

  void follow_new(HandleParameter made, uint64_t bytes) {
    if (!made) return;
    if (made.kind != ObjectKind::kRequest && made.kind != ObjectKind::kPersistentRequest)
      return follow_made(arguments_, thread_, site_, made);
    const void* variable = arguments_.address(made.position);
    const Handle handle = arguments_.handle_at(made.kind, variable);
    if (handle == abi[made.kind].null) return;
    const Operation operation = operation_of(arguments_, envelope_, bytes);
    if (made.kind == ObjectKind::kRequest) {
      begin_request(thread_, site_, request_ref(handle, variable), operation);
    } else {
      begin_persistent(thread_, site_, handle, variable, operation);
    }
  }

  Arguments arguments_;
  Thread& thread_;
  Site& site_;
  Requests requests_;
  Envelope envelope_;
  bool nested_;
  bool readable_;
};

}  // namespace hpcdiag::probe::mpi
