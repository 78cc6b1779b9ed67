// Calls that act on existing requests: wait, test, start, cancel and free.
#pragma once

#include "libprobe/collectors/mpi/calls/log.hpp"
#include "libprobe/collectors/mpi/calls/request_lifetime.hpp"
#include "libprobe/collectors/mpi/checks/buffers/buffers.hpp"

namespace hpcdiag::probe::mpi {

// MPI overwrites the handles of requests, so they are read before the call.
void read_requests(auto arguments, uint32_t count, Handle* into) {
  constexpr auto kKind = ObjectKind::kRequest;
  const MpiFunction& spec = arguments.spec;
  if (spec.action == Action::kPeek && spec.n == kAbsent) {
    into[0] = arguments.handle(kKind, spec.request);
    return;
  }
  arguments.with_requests([&](const auto* given) {
    for (size_t element = 0; element < count; ++element)
      into[element] = arguments.request_from(given[element]);
  });
}

// Ends a repeat's requests up to the first that needs more than counting. Returns how many of
// `count` that leaves. `variable` points to the first of the job's.
[[gnu::always_inline]] inline uint32_t end_routine_requests(Thread& thread,
                                                            const CachedCall& cached,
                                                            const auto* variable, uint32_t count,
                                                            StatusView status) {
  RecentRequests& recent = *cached.request.recent;
  for (const Handle* handle = thread.record->awaited.data(); count != 0;
       --count, ++handle, ++variable, status = status[1]) {
    RecentRequest& request = recent.slot(variable);
    if (request.variable == variable && request.handle == *handle &&
        count_in_known_channel(request, cached.key, status, cached.estimated_ticks)) [[likely]] {
      LiveObjects::end_recent(request);
      --thread.live_requests;
    } else if (*handle != abi[ObjectKind::kRequest].null) {
      break;
    }
  }
  return count;
}

// The same for a call that has succeeded.
uint32_t end_routine_requests(auto arguments, Thread& thread, const CachedCall& cached) {
  uint32_t left = request_count(arguments);
  if (arguments.spec.needs_any_request()) return left;
  thread.objects->with_recent([&] {
    arguments.with_requests([&](const auto* variables) {
      // The loop is compiled twice, since it is much shorter without statuses.
      left = status_is_ignored(arguments)
                 ? end_routine_requests(thread, cached, variables, left, {})
                 : end_routine_requests(thread, cached, variables, left, written_status(arguments));
    });
  });
  return left;
}

// The requests of one call.
template <class Args>
class Requests {
 public:
  Requests(Args arguments, Thread& thread, bool internal)
      : arguments_(arguments), thread_(thread), internal_(internal) {}

  uint32_t count() const { return count_; }

  void save() {
    const int given = request_count(arguments_);
    if (given <= 0 || arguments_.address(arguments_.spec.request) == nullptr) return;
    first_ = thread_.call.saved_handles;
    if (!thread_.saved_handles.grow_to(size_t{first_} + given)) [[unlikely]]
      return lose(format::Evidence::kLifetimes);
    count_ = given;
    thread_.call.saved_handles = first_ + count_;
    thread_.call.latest_serial = LiveObjects::latest_serial();
    Handle* saved = &thread_.saved_handles[first_];
    read_requests(arguments_, count_, saved);
    if (internal_) return;
    format::MpiThreadRecord& record = *thread_.record;
    for (uint32_t element = 0; element < std::min(count_, kRepeatRequests); ++element)
      record.awaited[element] = saved[element];
    record.awaited_count = count_;
  }

  // In place of `save`, for a repeat whose handles are at the start of Thread::saved_handles.
  void resume() { count_ = request_count(arguments_); }

  // Records what the call did to its requests. Returns the bytes of the operations it started.
  uint64_t record_outcome(bool succeeded, const EndingCall& call) {
    const Action action = arguments_.spec.action;
    if (action == Action::kComplete) {
      complete(succeeded, call);
      return 0;
    }
    if (!succeeded || (internal_ && action != Action::kFreeRequest)) return 0;
    uint64_t bytes = 0;
    for_each_reported([&](const ObjectRef& request, size_t /*status*/) {
      if (action != Action::kStart) end_buffers(request, {});
      if (action == Action::kStart) {
        bytes += start_persistent(thread_, call.site, request,
                                  arguments_.handle_at(kRequest, request.variable), call.ticks,
                                  call.trace);
      } else if (action != Action::kFreeRequest) {
        mark_safe_to_free(thread_, request, action == Action::kCancel);
      } else if (!(internal_ && request.maybe_shared) && !free_request(thread_, request) &&
                 !internal_) {
        count_unseen_request();
      }
    });
    return bytes;
  }

 private:
  static constexpr auto kRequest = ObjectKind::kRequest;

  const void* variable(uint32_t element) const {
    return arguments_.variable(kRequest, arguments_.spec.request, element);
  }

  // Fortran's indices count from 1, except in the mpi_f08 of MPICH 4.0. So with MPICH, take the
  // base under which more of the indices point at handles that the call has set to null.
  int index_base(Position indices, int64_t reported) const {
    if (!arguments_.fortran()) return 0;
    if (abi.name != format::MpiAbi::kMpich) return 1;
    const auto nulled = [this](int64_t element) {
      return element >= 0 && element < count() && arguments_.is_null_request(variable(element)) &&
             thread_.saved_handles[first_ + element] != abi[kRequest].null;
    };
    int64_t for_zero = 0;
    for (int64_t at = 0; at < reported; ++at) {
      const int64_t index = arguments_.integer_in_array(indices, at);
      if (index == 0) return 0;
      for_zero += (nulled(index) ? 1 : 0) - (nulled(index - 1) ? 1 : 0);
    }
    return for_zero > 0 ? 0 : 1;
  }

  // Visits the requests that the call's flag, index or indices report as complete, each with the
  // index of its status. Visits all if the call has no such outputs, or has failed.
  template <class Visitor>
  void for_each_reported(Visitor visit, bool succeeded = true) const {
    const MpiFunction& spec = arguments_.spec;
    const auto output = [this](Position position, int fallback) {
      const int* value = position == kAbsent ? nullptr : arguments_.template address<int>(position);
      return value == nullptr ? fallback : *value;
    };
    if (succeeded && output(spec.flag, 1) == 0) return;
    const Position listed = spec.index != kAbsent ? spec.index : spec.indices;
    const int* indices =
        succeeded && listed != kAbsent ? arguments_.template address<int>(listed) : nullptr;
    const int64_t count = this->count();
    const int64_t reported =
        indices == nullptr ? count : std::min<int64_t>(output(spec.outcount, 1), count);
    const int64_t first_index = indices == nullptr ? 0 : index_base(listed, reported);
    for (int64_t at = 0; at < reported; ++at) {
      const int64_t element =
          indices == nullptr ? at : arguments_.integer_in_array(listed, at) - first_index;
      if (element < 0 || element >= count) continue;  // MPI_UNDEFINED
      const Handle handle = thread_.saved_handles[first_ + element];
      if (handle != abi[kRequest].null) [[likely]]
        visit(request_ref(handle, variable(element), thread_.call.latest_serial), at);
    }
  }

  void complete(bool succeeded, const EndingCall& call) {
    const StatusView statuses = succeeded ? status_of(arguments_) : StatusView();
    const auto end = [&](const ObjectRef& request, size_t status) {
      // An ordinary request is over when its handle has become null, even if the call failed. A
      // persistent one keeps its handle.
      const bool ordinary = arguments_.is_null_request(request.variable);
      if (!ordinary && !succeeded && !failure_ends_persistent()) return;
      end_buffers(request, statuses[status]);
      RecentRequest recent;
      if (!ordinary || internal_ || !thread_.objects->end_if_recent(request, recent)) {
        return complete_request(thread_, call, request.handle, request.variable,
                                {!ordinary, internal_, statuses[status]});
      }
      --thread_.live_requests;
      count_recent(recent, call, statuses[status]);
    };
    for_each_reported(end, succeeded);
  }

  void end_buffers(const ObjectRef& request, StatusView status) const {
    if (verifies() && !internal_) [[unlikely]]
      buffers::request_ended(arguments_.spec.action, request.handle, request.variable, status);
  }

  // MPI_Wait and MPI_Waitall end all their requests, even when they return an error.
  bool failure_ends_persistent() const {
    const MpiFunction& spec = arguments_.spec;
    return spec.flag == kAbsent && spec.index == kAbsent && spec.indices == kAbsent;
  }

  Args arguments_;
  Thread& thread_;
  bool internal_;
  uint32_t first_ = 0;  // in Thread::saved_handles
  uint32_t count_ = 0;
};

}  // namespace hpcdiag::probe::mpi
