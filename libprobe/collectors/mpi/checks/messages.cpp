#include "libprobe/collectors/mpi/checks/messages.hpp"

#include "libprobe/base/per_thread.hpp"
#include "libprobe/collectors/mpi/checks/datatypes.hpp"
#include "libprobe/collectors/mpi/checks/message_handles.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi::messages {
namespace {

using format::MpiTallyRecord;
using format::MpiWildcardRecord;

constexpr uint32_t kMostWildcards = 96;

std::atomic<uint32_t> wildcard_count{0};

void count_atomically(uint64_t& counter, uint64_t amount = 1) {
  __atomic_fetch_add(&counter, amount, __ATOMIC_RELAXED);
}

class ThreadMessages {
 public:
  // Counts a send, or a receive that names its source and tag. Any other receive is left `open`.
  void post(const OpenTransfer& posted, TallyCursor& cursor) {
    if (!posted.message.has_wildcard() || !posted.message.can_be_compared())
      return tallies.count(posted.message, cursor);
    open = posted;
    leave_open(open);
    watched_site = posted.message.site;
  }

  void leave_open(OpenTransfer& receive) {
    Wildcard* wildcard = receive.call.wildcard = find_wildcard(receive.message);
    if (wildcard == nullptr) return count_atomically(tally_doubts().lost);
    receive.message.wildcard = wildcard->index;
    add(wildcard->record->posted, 1);
    races.posted(receive.call);
  }

  // Replaces the wildcards by what the status says. False if that is not known.
  bool resolve(OpenTransfer& receive, StatusView status) {
    Transfer& message = receive.message;
    if (!status || receive.call.wildcard == nullptr ||
        (message.tag != format::kAnyTag && message.tag != status.tag())) {
      return false;
    }
    message.tag = status.tag();
    message.has_reached_mpi = true;
    if (message.peer == format::kAnyPeer) {
      if (receive.communicator->record().identity != message.communicator) return false;
      message.peer = actual_source(receive.communicator, status);
    }
    if (message.peer < 0 || message.tag < 0) return false;
    races.took(receive.call, message, tallies);
    return true;
  }

  void settle(const OpenTransfer& receive) {
    tallies.count(receive.message);
    count_atomically(receive.call.wildcard->record->settled);
  }

  void withdraw(Transfer message) {
    message.flags |= MpiTallyRecord::kWithdrawn;
    tallies.count(message);
  }

  MessageTallies tallies;
  RaceWatch races;
  OpenTransfer open;  // the receive at watched_site; without a Wildcard, it may be a rival
  Handle rival_request = 0;

 private:
  Wildcard* find_wildcard(const Transfer& receive) {
    const uint64_t envelope =
        uint64_t{static_cast<uint32_t>(receive.peer)} << 33 | uint64_t(receive.tag + 1U) << 1;
    const uint64_t key = combine(combine(combine(2, receive.communicator), envelope),
                                 uint64_t{receive.site} << 33 | uint64_t{receive.signature} << 1);
    if (Wildcard** known = wildcards_.find(key)) return *known;
    if (wildcard_count.load(std::memory_order_relaxed) >= kMostWildcards) {
      if (others_ == nullptr)
        others_ = add_wildcard({.peer = format::kAnyPeer, .tag = format::kAnyTag});
      return others_;
    }
    ++wildcard_count;
    Wildcard* added = add_wildcard(receive);
    return added != nullptr && wildcards_.insert(key, added) ? added : nullptr;
  }

  Wildcard* add_wildcard(const Transfer& receive) {
    auto* added = create<Wildcard>();
    if (added == nullptr) return nullptr;
    const auto [record, index] =
        Table<MpiWildcardRecord>::append({receive.communicator, 0, 0, receive.peer, receive.tag,
                                          receive.site, receive.signature, 0, 0},
                                         format::Evidence::kCalls);
    added->record = record;
    added->index = static_cast<uint16_t>(index);
    added->owner = &races;
    return added;
  }

  HashMap<Wildcard*> wildcards_;
  Wildcard* others_ = nullptr;
};

// Null when memory has run out.
ThreadMessages* own_messages() {
  ThreadMessages* own = PerThread<ThreadMessages>::get();
  if (own == nullptr) lose(format::Evidence::kCalls);
  return own;
}

Transfer transfer_in(const Envelope& envelope, bool sends, uint32_t site) {
  return {.communicator =
              envelope.communicator == nullptr ? 0 : envelope.communicator->record().identity,
          .communicator_index = envelope.communicator_index,
          .peer = sends ? envelope.dest : envelope.source,
          .tag = sends ? envelope.tag : envelope.receive_tag,
          .site = site,
          .flags = sends ? uint16_t{MpiTallyRecord::kSends} : uint16_t{0}};
}

void set_data(Transfer& message, Handle type, int64_t count) {
  const Datatype found = datatypes::find(type);
  if (found.exists()) message.signature = found.signature_index;
  message.least_bytes = message.bytes = count > 0 && found.exists() ? count * found.bytes : 0;
  if (message.sends() && message.bytes == 0) message.flags |= MpiTallyRecord::kEmpty;
}

void set_data(Transfer& message, Arguments arguments, const BufferParameters& data) {
  const Position partitions = arguments.spec.partitions;
  set_data(
      message, arguments.handle(ObjectKind::kDatatype, data.type),
      arguments.count(data.count) * (partitions == kAbsent ? 1 : arguments.integer(partitions)));
}

OpenTransfer open_transfer(const MpiFunction& spec, const Envelope& envelope, bool sends,
                           uint32_t site, Word buffer) {
  OpenTransfer open{transfer_in(envelope, sends, site),
                    envelope.communicator,
                    {.buffer = buffer, .is_blocking = spec.is_blocking()}};
  // Only a blocking receive learns its envelope before another can be posted.
  if (open.message.has_wildcard() && !spec.is_blocking())
    open.message.flags |= MpiTallyRecord::kUnordered;
  return open;
}

OpenTransfer open_transfer(const CheckedCall& call, bool sends) {
  const Arguments arguments = call.arguments;
  const BufferParameters& data = sends ? arguments.spec.send : arguments.spec.receive;
  OpenTransfer open = open_transfer(arguments.spec, read_envelope(arguments, call.communicator),
                                    sends, call.site, data ? arguments.buffer(data.buffer) : 0);
  if (data) set_data(open.message, arguments, data);
  return open;
}

// Later calls with this cache entry have any count in the same class of size.
void count_cached(CachedCall& cached, bool sends, int32_t tag, Handle type, int64_t count) {
  TallyCursor& cursor = sends ? cached.sends : cached.receives;
  ThreadMessages* own = own_messages();
  if (own == nullptr || own->tallies.count_again(cursor, tag)) return;
  const uint64_t call = thread_context.mpi_record->progress % format::MpiLogRecord::kEntries;
  OpenTransfer open = open_transfer(*cached.spec, cached.envelope(tag, tag), sends,
                                    cached.place.site, thread_context.mpi_log[call].receive_buffer);
  Transfer& message = open.message;
  set_data(message, type, count);
  if (sends && count > 0) message.least_bytes = message.bytes / count * cached.counts.first;
  if (!message.has_wildcard()) {
    const uint64_t size = (sends ? format::size_class(message.bytes) + 1 : 0) << 1;
    cursor.key = combine(combine(combine(2, message.communicator),
                                 uint64_t{static_cast<uint32_t>(message.peer)} << 32 | size),
                         uint64_t{message.site} << 33 | uint64_t{message.signature} << 1);
  }
  own->post(open, cursor);
}

Handle made_handle(Arguments arguments) {
  const HandleParameter made = arguments.spec.makes;
  return arguments.handle_at(made.kind, arguments.address(made.position));
}

// Partitioned operations match once, in the order in which they were made.
void prepare(ThreadMessages& own, const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  OpenTransfer prepared;
  if (spec.category == CallCategory::kPointToPoint)
    prepared = open_transfer(call, spec.sends_message());
  prepared.message.has_reached_mpi = true;
  if (spec.partitions != kAbsent) {
    if (prepared.message.can_be_compared() && !prepared.message.has_wildcard()) {
      prepared.message.communicator += format::MpiEnvelopeRecord::kPartitioned;
      own.tallies.count(prepared.message);
    }
    prepared = {};
  }
  message_handles::prepare(made_handle(call.arguments), prepared);
}

// A matching probe takes the message, but only MPI_Mrecv has its datatype.
void after_probe(ThreadMessages& own, const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (spec.flag != kAbsent && (!spec.makes || *arguments.address<int>(spec.flag) == 0)) return;
  OpenTransfer probe = open_transfer(call, false);
  if (!probe.message.can_be_compared() || (!spec.makes && probe.message.peer != format::kAnyPeer))
    return;
  if (!probe.message.has_wildcard() && own.races.may_be_rival(probe.message)) {
    own.rival_request = 0;
    own.races.rival_arrived();
  }
  probe.call.only_probes = !spec.makes;
  probe.message.flags |= MpiTallyRecord::kUnordered;
  own.leave_open(probe);
  const bool resolved = own.resolve(probe, status_of(arguments));
  if (!spec.makes) {
    if (probe.call.wildcard != nullptr) count_atomically(probe.call.wildcard->record->settled);
  } else if (resolved) {
    message_handles::hold(ObjectKind::kMessage, made_handle(arguments), probe);
  }
}

void before_matched_receive(ThreadMessages& own, const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const void* variable = arguments.address(arguments.spec.frees.position);
  OpenTransfer probe;
  if (variable == nullptr ||
      !message_handles::release(ObjectKind::kMessage,
                                arguments.handle_at(ObjectKind::kMessage, variable), probe)) {
    return;
  }
  probe.message.site = call.site;
  set_data(probe.message, arguments, arguments.spec.receive);
  own.settle(probe);
}

}  // namespace

void before_call(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  ThreadMessages* own = own_messages();
  if (own == nullptr) return;
  own->races.introduce(call.site, spec);
  if (spec.category != CallCategory::kPointToPoint || !call.readable || spec.is_persistent())
    return;
  if (spec.receive && spec.frees) return before_matched_receive(*own, call);
  if (spec.dest != kAbsent) own->tallies.count(open_transfer(call, true).message);
  if (spec.source == kAbsent || !spec.receive) return;
  const OpenTransfer receive = open_transfer(call, false);
  TallyCursor cursor;
  own->post(receive, cursor);
  if (!receive.message.has_wildcard() && receive.message.can_be_compared() &&
      own->races.may_be_rival(receive.message)) {
    own->open = receive;
    own->rival_request = 0;
    watched_site = call.site;
  }
}

void after_call(const CheckedCall& call, int error) {
  const MpiFunction& spec = call.arguments.spec;
  if (error != 0 || !call.readable || !(spec.is_persistent() || spec.is_probe())) return;
  if (ThreadMessages* own = own_messages())
    spec.is_probe() ? after_probe(*own, call) : prepare(*own, call);
}

void count_cached_send(CachedCall& cached, int32_t tag, Handle type, int64_t count) {
  count_cached(cached, true, tag, type, count);
}

void count_cached_receive(CachedCall& cached, int32_t tag, Handle type, int64_t count) {
  count_cached(cached, false, tag, type, count);
}

void watched_call_returned(StatusView status, Handle request) {
  watched_site = format::kNoIndex;
  ThreadMessages& own = *own_messages();
  OpenTransfer& open = own.open;
  if (open.call.wildcard == nullptr) {
    own.rival_request = request;
    if (request == 0) own.races.rival_arrived();
  } else if (request != 0) {
    message_handles::hold(ObjectKind::kRequest, request, open);
  } else if (own.resolve(open, status)) {
    own.settle(open);
  }
}

void after_failure(const MpiFunction& spec, const Envelope& envelope) {
  ThreadMessages* own = own_messages();
  watched_site = format::kNoIndex;
  if (own == nullptr || spec.is_persistent()) return;
  if (spec.dest != kAbsent) own->withdraw(transfer_in(envelope, true, format::kNoIndex));
  const Transfer receive = transfer_in(envelope, false, format::kNoIndex);
  if (spec.receive && !receive.has_wildcard()) own->withdraw(receive);
}

void started(Handle request, Handle handle_now, uint32_t flags) {
  ThreadMessages* own = own_messages();
  if (own == nullptr) return;
  if ((flags & kReceivesMessage) == 0) own->races.started_other_than_receive();
  OpenTransfer prepared;
  if ((flags & (kSendsMessage | kReceivesMessage)) == 0 ||
      !message_handles::find_prepared(request, prepared)) {
    return;
  }
  if (handle_now != request) message_handles::prepare(handle_now, prepared);
  if (!prepared.message.can_be_compared()) return;
  if (!prepared.message.has_wildcard()) {
    if (!prepared.message.sends() && own->races.may_be_rival(prepared.message))
      own->rival_request = handle_now;
    return own->tallies.count(prepared.message);
  }
  own->leave_open(prepared);
  message_handles::hold(ObjectKind::kRequest, handle_now, prepared);
}

void cancelled(uint32_t flags) {
  if ((flags & (kSendsMessage | kReceivesMessage)) != 0 &&
      (flags & (kFromAnySource | kCancelled)) == 0) {
    count_atomically(tally_doubts().cancels);
  }
}

void receive_freed(Handle request) {
  OpenTransfer open;
  message_handles::release(ObjectKind::kRequest, request, open);
}

void request_ended(Handle request, uint32_t flags, int32_t peer, const format::MpiOperation* posted,
                   StatusView status) {
  ThreadMessages* own = own_messages();
  if (own == nullptr || (flags & (kSendsMessage | kReceivesMessage)) == 0) return;
  if ((flags & kExchanges) != 0) status = {};  // MPICH 4.0 leaves it unset
  const bool was_cancelled = (flags & kCancelled) != 0 && status && status.cancelled();
  const bool any_source = (flags & kFromAnySource) != 0;
  const bool may_have_wildcard =
      (flags & kReceivesMessage) != 0 &&
      (any_source || posted == nullptr || posted->tag == format::kAnyTag);
  OpenTransfer open;
  const bool was_open =
      may_have_wildcard && message_handles::release(ObjectKind::kRequest, request, open) &&
      open.call.wildcard != nullptr && open.message.peer == (any_source ? format::kAnyPeer : peer);
  if (was_open && was_cancelled) {
    own->races.cancelled(open.call);
    count_atomically(open.call.wildcard->record->settled);
  } else if (was_open && own->resolve(open, status)) {
    own->settle(open);
  } else if (request == own->rival_request) {
    own->rival_request = 0;
    if (!was_cancelled) own->races.rival_arrived();
  }

  if ((flags & kCancelled) == 0 || any_source || !status) return;
  if (was_cancelled && !was_open) {
    const auto* on = posted == nullptr
                         ? nullptr
                         : Table<format::MpiCommunicatorRecord>::at(posted->communicator);
    if (on == nullptr) return;
    own->withdraw(
        {.communicator = on->identity,
         .communicator_index = posted->communicator,
         .peer = peer,
         .tag = posted->tag,
         .flags = (flags & kSendsMessage) != 0 ? uint16_t{MpiTallyRecord::kSends} : uint16_t{0}});
  }
  count_atomically(tally_doubts().cancels, UINT64_MAX);
}

}  // namespace hpcdiag::probe::mpi::messages
