#include "libprobe/collectors/mpi/calls/request_lifetime.hpp"

#include "libprobe/collectors/mpi/calls/library.hpp"
#include "libprobe/collectors/mpi/checks/messages.hpp"
#include "libprobe/format/stalls.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi {
namespace {

using format::OriginRecord;

// What LiveObject::payload points to for a persistent request.
struct StoredOperation {
  Operation operation;
  StoredOperation* next_unused = nullptr;
  format::MpiPersistentCollectiveRecord* collective = nullptr;  // kept when this is reused
};

SpinLock stored_lock{LockLevel::kTable};
StoredOperation* free_list = nullptr;

StoredOperation* store_operation(const Operation& operation) {
  const LockedInCall locked(stored_lock);
  StoredOperation* stored = free_list != nullptr ? free_list : create<StoredOperation>();
  if (stored == nullptr) return nullptr;
  free_list = stored->next_unused;
  stored->operation = operation;
  return stored;
}

bool joins_collective(const StoredOperation* stored) {
  return stored != nullptr && (stored->operation.flags & kJoinsCollective) != 0 &&
         stored->operation.envelope.communicator != nullptr;
}

void record_persistent_collective(StoredOperation& stored, uint32_t site) {
  using Record = format::MpiPersistentCollectiveRecord;
  Envelope& envelope = stored.operation.envelope;
  const format::MpiCommunicatorRecord& on = envelope.communicator->record();
  envelope.tag = static_cast<int32_t>(on.collectives);
  if (stored.collective == nullptr)
    stored.collective = Table<Record>::append({}, format::Evidence::kWaits).record;
  *stored.collective = {on.identity, on.collectives, 0, site, 0};
}

void release_operation(StoredOperation* stored) {
  if (stored == nullptr) return;
  const LockedInCall locked(stored_lock);
  stored->next_unused = free_list;
  free_list = stored;
}

ObjectRef persistent_ref(const ObjectRef& request) {
  return {ObjectKind::kPersistentRequest, request.handle, request.variable, false, request.as_of};
}

void track_persistent(Thread& thread, Site& site, Handle handle, const void* variable,
                      StoredOperation* stored) {
  site.begin_object(*thread.objects, {ObjectKind::kPersistentRequest, handle, variable},
                    stored == nullptr ? 0 : stored->operation.flags,
                    reinterpret_cast<uintptr_t>(stored));
}

// Lists both the receive and the send of an MPI_Isendrecv as pending, since a wait needs both.
PendingTable::SlotId add_pending_exchange(PendingTable& table, Handle handle,
                                          const Envelope& envelope,
                                          const format::MpiOperation& common) {
  format::MpiOperation receive = common;
  receive.kind = format::OperationKind::kReceive;
  receive.peer = envelope.source;
  receive.tag = envelope.receive_tag;
  receive.bytes = UINT32_MAX;  // unknown: only the send's size is worked out
  format::MpiOperation send = common;
  send.kind = format::OperationKind::kSend;
  send.peer = envelope.dest;
  send.tag = envelope.tag;
  return table.add_pair(handle, receive, send);
}

// What is left to do once a live request has been taken out of LiveObjects.
struct EndedRequest {
  uint64_t payload = 0;
  uint32_t flags = 0;

  PendingTable::SlotId slot_id() const { return flags >> kRequestFlagBits; }

  void forget(Thread& thread, Handle handle) const {
    --thread.live_requests;
    if (slot_id() == 0) return;
    PendingTable& table = thread.objects->pending;
    if ((flags & kExchanges) != 0) table.remove(slot_id() + 1, handle);
    table.remove(slot_id(), handle);
  }

  // Counts the request's message, and returns its channel if it has one. `posted` is null if it is
  // no longer known, and `status` may be empty.
  format::MpiChannelRecord* count(const EndingCall& call, bool was_awaited,
                                  const format::MpiOperation* posted, StatusView status) const {
    using format::ChannelKind;
    auto peer = static_cast<int32_t>(payload);
    uint64_t bytes = payload >> 32;
    const auto count_as = [&](ChannelKind kind) {
      return &call.site.count_message(kind, peer, bytes, call.ticks);
    };
    const bool sends = (flags & kSendsMessage) != 0;
    if ((flags & kCancelled) != 0 && status && status.cancelled())
      return sends ? count_as(ChannelKind::kSendCancelled) : nullptr;
    if ((flags & kReceivesMessage) == 0) {
      if (!was_awaited) return nullptr;
      return count_as(sends ? ChannelKind::kSendAwaited : ChannelKind::kCollectiveAwaited);
    }
    const bool wildcard = (flags & kFromAnySource) != 0;
    if ((flags & kExchanges) != 0) status = {};  // MPICH 4.0 leaves it unset
    if (wildcard) {
      peer = actual_source(reinterpret_cast<Communicator*>(payload), status);
      bytes = 0;
    }
    if (status) bytes = status.bytes();
    format::MpiChannelRecord* channel = count_as(ChannelKind::kReceived);
    if (wildcard) channel->wildcard = 1;
    if (call.trace != nullptr) {
      const int32_t posted_tag = posted == nullptr ? format::kAnyTag : posted->tag;
      call.trace->add(format::Direction::kReceived,
                      {peer, status ? status.tag() : posted_tag,
                       posted == nullptr ? format::kNoIndex : posted->communicator, bytes});
    }
    return channel;
  }
};

}  // namespace

void begin_request(Thread& thread, Site& site, const void* variable, Handle handle,
                   const Operation& operation) {
  LiveObjects& objects = *thread.objects;
  ObjectSite* requests = site.object_site(objects, ObjectKind::kRequest);
  if (requests == nullptr) return;
  ++thread.live_requests;
  PendingOperation pending = pending_of(operation, site.index());
  if ((operation.flags & kExchanges) == 0)
    return objects.begin_request(*requests, variable, handle, pending);
  if (pending.may_be_awaited(handle)) {
    pending.flags |=
        add_pending_exchange(objects.pending, handle, operation.envelope, pending.record)
        << kRequestFlagBits;
  }
  objects.begin(*requests, request_ref(handle, variable), pending.flags, pending.payload(),
                pending.origin_flags());
}

void count_recent(const RecentRequest& request, const EndingCall& call, StatusView status) {
  if (call.trace == nullptr && call.key != 0 &&
      count_in_known_channel(request, call.key, status, call.ticks)) {
    return;
  }
  const PendingOperation operation = request.operation();
  const bool any_tag =
      (operation.flags & kReceivesMessage) != 0 && operation.record.tag == format::kAnyTag;
  if (any_tag || (operation.flags & kFromAnySource) != 0) {
    messages::request_ended(request.handle, operation.flags, operation.record.peer,
                            &operation.record, status);
  }
  format::MpiChannelRecord* channel = EndedRequest{operation.payload(), operation.flags}.count(
      call, operation.may_be_awaited(request.handle), &operation.record, status);
  RequestPattern& pattern = *request.pattern;
  if (channel == nullptr && pattern.ended_by == call.key) return;
  const bool always_the_same =
      channel == nullptr || (channel->peer == operation.record.peer && !any_tag);
  pattern.ended_by = always_the_same ? call.key : 0;
  pattern.channel = channel;
}

void complete_request(Thread& thread, const EndingCall& call, Handle handle, const void* variable,
                      const Completion& completion) {
  EndedRequest ended;
  bool taken = false;
  const bool known = thread.objects->visit(
      request_ref(handle, variable, thread.call.latest_serial),
      [&](LiveObject& object, OriginRecord&) {
        ended = {object.payload, object.flags};
        taken = completion.persistent ? (object.flags & kStarted) != 0
                                      : !completion.internal || object.variable == variable;
        return taken;
      });
  if (!known && !completion.persistent && !completion.internal) count_unseen_request();
  if (!taken) return;
  if (!completion.internal) {
    const format::MpiOperation* posted = PendingTable::find(ended.slot_id(), handle);
    messages::request_ended(handle, ended.flags, static_cast<int32_t>(ended.payload), posted,
                            completion.status);
    ended.count(call, ended.slot_id() != 0, posted, completion.status);
  }
  ended.forget(thread, handle);
}

void count_unseen_request() {
  __atomic_fetch_add(&mpi_record().unseen_requests, 1, __ATOMIC_RELAXED);
}

void begin_persistent(Thread& thread, Site& site, Handle handle, const void* variable,
                      const Operation& operation) {
  StoredOperation* stored = store_operation(operation);
  if (joins_collective(stored)) record_persistent_collective(*stored, site.index());
  track_persistent(thread, site, handle, variable, stored);
}

uint64_t start_persistent(Thread& thread, Site& site, const ObjectRef& request, Handle handle_now,
                          uint64_t ticks, Trace* trace) {
  // Open MPI may put a new request in the place of a buffered send that is still in transit.
  const bool replaced = handle_now != request.handle;
  StoredOperation* stored = nullptr;
  thread.objects->visit(persistent_ref(request), [&](LiveObject& object, OriginRecord&) {
    stored = reinterpret_cast<StoredOperation*>(object.payload);
    return replaced;
  });
  if (replaced) track_persistent(thread, site, handle_now, request.variable, stored);
  Operation operation = stored == nullptr ? Operation{} : stored->operation;
  operation.flags |= kStarted;
  messages::started(request.handle, handle_now, operation.flags);
  if (joins_collective(stored)) add(stored->collective->starts, 1);
  count_sent(site, operation.envelope, operation.bytes, ticks, trace);
  begin_request(thread, site, request.variable, handle_now, operation);
  return operation.bytes;
}

// One handle can match both a persistent and an ordinary request, if another thread has just freed
// or created one of them. The job means the newer of those that existed when its call began.
bool free_request(Thread& thread, const ObjectRef& request) {
  bool persistent = false;
  uint64_t persistent_serial = 0;
  thread.objects->visit(persistent_ref(request), [&](LiveObject& object, OriginRecord&) {
    persistent = object.serial <= request.as_of;
    persistent_serial = object.serial;
    return false;
  });
  EndedRequest ended;
  bool active = false;
  thread.objects->visit(request, [&](LiveObject& object, OriginRecord& origin) {
    active = !persistent || (object.serial >= persistent_serial && object.serial <= request.as_of);
    if (!active) return false;
    persistent = persistent && (object.flags & kStarted) != 0;
    if ((object.flags & kActiveReceive) != 0) add(origin.freed_active, 1);
    ended = {object.payload, object.flags};
    return true;
  });
  if ((ended.flags & kReceivesMessage) != 0) messages::receive_freed(request.handle);
  if (active) ended.forget(thread, request.handle);
  if (!persistent) return active;
  StoredOperation* stored = nullptr;
  thread.objects->visit(persistent_ref(request), [&stored](LiveObject& object, OriginRecord&) {
    stored = reinterpret_cast<StoredOperation*>(object.payload);
    return true;
  });
  release_operation(stored);
  return true;
}

void mark_safe_to_free(Thread& thread, const ObjectRef& request, bool cancelled) {
  if (cancelled) completions_need_statuses.store(true, std::memory_order_relaxed);
  thread.objects->visit(request, [&](LiveObject& object, OriginRecord& origin) {
    object.flags &= ~kActiveReceive;
    if (cancelled) {
      messages::cancelled(object.flags);
      object.flags |= kCancelled;
      origin.flags |= format::kHasCancelled;
      if ((object.flags & kReceivesMessage) != 0)
        PendingTable::forget_peer(object.flags >> kRequestFlagBits, request.handle);
    }
    return false;
  });
}

}  // namespace hpcdiag::probe::mpi
