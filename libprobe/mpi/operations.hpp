// What a request stands for, from the call that posts it to the one that ends it.
#pragma once

#include "libprobe/mpi/envelope.hpp"

namespace hpcdiag::probe::mpi {

inline ObjectRef request_ref(Handle handle, const void* variable) {
  return {ObjectKind::kRequest, handle, variable,
          (handle & abi.shared_request_mask) == abi.shared_request_value};
}

struct Operation {
  Envelope envelope;
  uint64_t bytes = 0;
  uint32_t flags = 0;  // RequestFlag bits
};

// Of a call that makes a request, persistent or not.
inline Operation operation_of(Arguments arguments, const Envelope& envelope, uint64_t bytes) {
  const CallSpec& spec = arguments.spec;
  uint32_t flags = 0;
  if (spec.receives && !arguments.is_proc_null(spec.source)) flags |= kUnsettledReceive;
  if (spec.is_collective_on_comm()) {
    flags |= kJoinsCollective;
  } else if (envelope.source != format::kNoPeer) {
    flags |=
        kReceivesMessage | (envelope.source == format::kAnyPeer ? uint32_t{kFromAnySource} : 0);
  } else if (envelope.dest != format::kNoPeer) {
    flags |= kSendsMessage;
  }
  return {envelope, bytes, flags};
}

// A live request's payload is its peer and its bytes; with any source, its communicator.
inline void begin_request(Thread& thread, Site& site, const ObjectRef& request,
                          const Operation& operation) {
  constexpr uint64_t kSmallBuffer = 1024;  // the size of what arrives in one hardly matters
  const Envelope& envelope = operation.envelope;
  const bool receives = (operation.flags & kReceivesMessage) != 0;
  const bool wildcard = (operation.flags & kFromAnySource) != 0;
  if (wildcard || (receives && operation.bytes > kSmallBuffer))
    completions_need_statuses.store(true, std::memory_order_relaxed);

  format::MpiOperation shown{
      request.handle,
      site.index(),
      envelope.communicator_index(),
      receives ? envelope.source : envelope.dest,
      receives ? envelope.receive_tag : envelope.tag,
      static_cast<uint32_t>(std::min<uint64_t>(operation.bytes, UINT32_MAX)),
      receives ? format::OperationKind::kReceive : format::OperationKind::kSend};
  if ((operation.flags & kJoinsCollective) != 0 && envelope.communicator != nullptr) {
    shown.kind = format::OperationKind::kCollective;
    shown.tag = static_cast<int32_t>(envelope.communicator->collectives());
  }
  const bool can_wait =
      (operation.flags & (kSendsMessage | kReceivesMessage | kJoinsCollective)) != 0 &&
      !request.maybe_shared;
  const PendingTable::Ticket ticket = can_wait ? thread.pending.add(shown) : 0;
  const uint64_t payload = wildcard
                               ? reinterpret_cast<uintptr_t>(envelope.communicator)
                               : (uint64_t{shown.bytes} << 32) | static_cast<uint32_t>(shown.peer);
  ++thread.live_requests;
  site.begin_object(*thread.objects, request, operation.flags | (ticket << kRequestFlagBits),
                    payload);
}

// What is left to do once a live request has been taken out of LiveObjects.
struct EndedRequest {
  uint64_t payload = 0;
  uint32_t flags = 0;

  void forget(Thread& thread, Handle handle) const {
    --thread.live_requests;
    const PendingTable::Ticket ticket = flags >> kRequestFlagBits;
    if (ticket != 0) thread.pending.remove(ticket, handle);
  }

  // `site` is the wait or test, and `status` may be empty.
  void count(Site& site, StatusView status, uint64_t ticks) const {
    using format::ChannelKind;
    const auto peer = static_cast<int32_t>(payload);
    const uint64_t bytes = payload >> 32;
    const bool cancelled = (flags & kCancelled) != 0 && status && status.cancelled();
    if ((flags & kReceivesMessage) != 0) {
      if (cancelled) return;
      if ((flags & kFromAnySource) == 0) [[likely]] {
        site.count_message(ChannelKind::kReceived, peer, status ? status.bytes() : bytes, ticks);
        return;
      }
      const int32_t source = true_source(reinterpret_cast<Communicator*>(payload), status);
      site.count_message(ChannelKind::kReceived, source, status ? status.bytes() : 0, ticks)
          .wildcard = 1;
    } else if (cancelled && (flags & kSendsMessage) != 0) {
      site.count_message(ChannelKind::kSendCancelled, peer, bytes, ticks);
    } else if ((flags >> kRequestFlagBits) != 0) {
      const bool sends = (flags & kSendsMessage) != 0;
      site.count_message(sends ? ChannelKind::kSendAwaited : ChannelKind::kCollectiveAwaited, peer,
                         bytes, ticks);
    }
  }
};

// A persistent request keeps its operation aside, for each start.
void begin_persistent(Thread& thread, Site& site, Handle handle, const void* variable,
                      const Operation& operation);

// `request` is as it was before the call. Returns the bytes of the operation.
uint64_t start_persistent(Thread& thread, Site& site, const ObjectRef& request, Handle handle_now,
                          uint64_t ticks);

// False if the probe did not know the request.
bool free_request(Thread& thread, const ObjectRef& request);

// The request is known to be complete, or was cancelled, but is still to be waited for.
void settle_request(Thread& thread, const ObjectRef& request, bool cancelled);

}  // namespace hpcdiag::probe::mpi
