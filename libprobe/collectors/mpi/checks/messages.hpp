// Follows each send and receive to its tally: see format/mpi_messages.hpp. Unlike other checks,
// this one sees every call.
#pragma once

#include "libprobe/collectors/mpi/accounting/call_site_cache.hpp"
#include "libprobe/collectors/mpi/checks/checked_call.hpp"

namespace hpcdiag::probe::mpi::messages {

// For checks.cpp.
void before_call(const CheckedCall& call);
void after_call(const CheckedCall& call, int error);

// The site of the thread's receive whose outcome matters, until that call returns.
HPCDIAG_THREAD_LOCAL inline uint32_t watched_site = format::kNoIndex;

// These serve the templates below.
void count_cached_send(CachedCall& cached, int32_t tag, Handle type, int64_t count);
void count_cached_receive(CachedCall& cached, int32_t tag, Handle type, int64_t count);
void watched_call_returned(StatusView status, Handle request);

void before_cached_call(auto arguments, CachedCall& cached) {
  constexpr auto kKind = ObjectKind::kDatatype;
  const MpiFunction& spec = arguments.spec;
  if (spec.dest != kAbsent && !cached.sends.count(arguments.integer(spec.tag))) [[unlikely]] {
    count_cached_send(cached, arguments.integer(spec.tag), arguments.handle(kKind, spec.send.type),
                      arguments.count(spec.send.count));
  }
  if (spec.source == kAbsent || !spec.receive) return;
  if (spec.dest != kAbsent && cached.receives.type != arguments.raw_handle(spec.receive.type))
      [[unlikely]]
    cached.receives = {.type = arguments.raw_handle(spec.receive.type)};
  if (!cached.receives.count(arguments.integer(spec.recvtag))) [[unlikely]] {
    count_cached_receive(cached, arguments.integer(spec.recvtag),
                         arguments.handle(kKind, spec.receive.type),
                         arguments.count(spec.receive.count));
  }
}

// The same, but false if that needs a call, around which a repeat would have to save its arguments.
// A call that passes is not watched.
bool count_if_routine(auto arguments, CachedCall& cached) {
  const MpiFunction& spec = arguments.spec;
  if (spec.source == kAbsent || !spec.receive)
    return spec.dest == kAbsent || cached.sends.count(arguments.integer(spec.tag));
  const int32_t tag = arguments.integer(spec.recvtag);
  return (spec.dest == kAbsent ||
          (cached.receives.type == arguments.raw_handle(spec.receive.type) &&
           cached.receives.serves(tag) && cached.sends.count(arguments.integer(spec.tag)))) &&
         cached.receives.count(tag);
}

// For any call that has succeeded. It reads only the call's outputs.
void after_success(auto arguments, uint32_t site) {
  const MpiFunction& spec = arguments.spec;
  if (spec.source == kAbsent || !spec.receive || watched_site != site) [[likely]]
    return;
  watched_call_returned(
      status_of(arguments),
      spec.makes ? arguments.handle_at(spec.makes.kind, arguments.address(spec.makes.position))
                 : 0);
}

// The call has neither sent nor received.
void after_failure(const MpiFunction& spec, const Envelope& envelope);

// `flags` are the request's RequestFlag bits, here and below. MPI_Start may replace the handle.
void started(Handle request, Handle handle_now, uint32_t flags);

void cancelled(uint32_t flags);

// The job has freed an active receive, and nobody will learn what it takes.
void receive_freed(Handle request);

// For a request that may have a wildcard, or may have been cancelled. `posted` is null if it is no
// longer known, and `status` may be empty.
void request_ended(Handle request, uint32_t flags, int32_t peer, const format::MpiOperation* posted,
                   StatusView status);

}  // namespace hpcdiag::probe::mpi::messages
