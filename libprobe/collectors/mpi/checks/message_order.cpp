// A send that is missed would make a later one seem early, whereas a missed receive only hides a
// fault. So receives with a wildcard are left out, and any persistent send ends the record.
#include "libprobe/collectors/mpi/checks/message_order.hpp"

#include <utility>

#include "libprobe/collectors/mpi/abi/constants.hpp"
#include "libprobe/collectors/mpi/objects/request.hpp"
#include "libprobe/collectors/mpi/objects/sessions.hpp"
#include "libprobe/format/mpi_message_order.hpp"
#include "libprobe/writer/table.hpp"

namespace hpcdiag::probe::mpi::message_order {
namespace {

using Record = format::MpiMessageOrderRecord;

constexpr size_t kMostEnvelopes = 16;  // in each direction
constexpr uint32_t kMostRecordsOfEnvelope = 3;

struct Envelope {
  uint64_t communicator = 0;
  int32_t peer = 0;
  int32_t tag = 0;
  uint64_t messages = 0;
  uint32_t records = 0;
  Record* latest = nullptr;
};
using Envelopes = std::array<Envelope, kMostEnvelopes>;

struct Collective {
  uint64_t communicator = 0;
  uint64_t number = 0;
  uint32_t site = format::kNoIndex;
};

struct Receive {
  Handle request = 0;
  Envelope* envelope = nullptr;
  const Communicator* communicator = nullptr;
  uint32_t site = format::kNoIndex;
};

// These need no lock, since only one thread at a time is in MPI.
Envelopes sent_envelopes;
Envelopes received_envelopes;
Collective latest_collective;  // that has been completed
Collective pending_collective;
Handle collective_request = 0;
std::array<Receive, 8> pending_receives;
bool has_persistent_sends = false;

bool calls_have_an_order() {
  return observe(mpi_record().thread_level) < Constants::kMultiple && any_open_session() == 0;
}

// Null for a wildcard, for MPI_PROC_NULL, and past the limit.
Envelope* find_envelope(Envelopes& envelopes, const CheckedCall& call, Position rank,
                        Position tag) {
  const Envelope wanted{call.communicator->record().identity,
                        call.communicator->peer(call.arguments.integer(rank)),
                        call.arguments.integer(tag)};
  if (wanted.communicator == 0 || wanted.peer < 0 || wanted.tag < 0) return nullptr;
  for (Envelope& each : envelopes) {
    if (each.communicator == 0) each = wanted;
    if (each.communicator == wanted.communicator && each.peer == wanted.peer &&
        each.tag == wanted.tag)
      return &each;
  }
  return nullptr;
}

bool is_recorded(const Envelope& envelope, uint64_t collective) {
  return envelope.latest != nullptr && envelope.latest->collective == collective;
}

void record(Envelope& envelope, uint64_t collective, uint32_t site, uint32_t collective_site) {
  if (envelope.records == kMostRecordsOfEnvelope) return;
  ++envelope.records;
  const Record added{envelope.communicator, collective, envelope.messages, envelope.peer,
                     envelope.tag,          site,       collective_site};
  envelope.latest = Table<Record>::append(added, format::Evidence::kCalls).record;
}

void sent(const CheckedCall& call) {
  const MpiFunction& spec = call.arguments.spec;
  Envelope* envelope = find_envelope(sent_envelopes, call, spec.dest, spec.tag);
  if (envelope == nullptr) return;
  ++envelope->messages;
  if (latest_collective.communicator == envelope->communicator &&
      !is_recorded(*envelope, latest_collective.number)) {
    record(*envelope, latest_collective.number, call.site, latest_collective.site);
  }
}

void received(const Receive& receive) {
  Envelope* envelope = receive.envelope;
  if (envelope == nullptr || receive.communicator->record().identity != envelope->communicator)
    return;
  ++envelope->messages;
  const uint64_t collectives = receive.communicator->collectives();
  if (!is_recorded(*envelope, collectives))
    return record(*envelope, collectives, receive.site, format::kNoIndex);
  publish(envelope->latest->site, receive.site);
  publish(envelope->latest->message, envelope->messages);
}

Receive take_pending(Handle request) {
  const auto found = std::ranges::find(pending_receives, request, &Receive::request);
  return found == pending_receives.end() ? Receive{} : std::exchange(*found, {});
}

}  // namespace

void after_call(const CheckedCall& call) {
  const Arguments arguments = call.arguments;
  const MpiFunction& spec = arguments.spec;
  if (!calls_have_an_order() || has_persistent_sends) return;
  const Handle request =
      spec.is_nonblocking() && spec.makes.kind == ObjectKind::kRequest
          ? arguments.handle_at(ObjectKind::kRequest, arguments.address(spec.makes.position))
          : 0;
  if (request != 0) request_ended(Action::kNone, request);  // an earlier one has ended unseen
  has_persistent_sends = spec.is_persistent() && spec.sends_message();
  if (call.communicator == nullptr || call.communicator->record().remote_size != 0 ||
      spec.is_persistent())
    return;
  if (spec.category == CallCategory::kCollective && spec.shape != format::Shape::kNeighbors) {
    (spec.is_blocking() ? latest_collective : pending_collective) = {
        call.communicator->record().identity, call.communicator->collectives(), call.site};
    if (!spec.is_blocking()) collective_request = is_shared_request(request) ? 0 : request;
  }
  if (spec.dest != kAbsent) sent(call);
  if (spec.source == kAbsent || !spec.receive) return;
  const Receive receive{request, find_envelope(received_envelopes, call, spec.source, spec.recvtag),
                        call.communicator, call.site};
  if (spec.is_blocking()) return received(receive);
  const auto unused = std::ranges::find(pending_receives, Handle{0}, &Receive::request);
  if (unused != pending_receives.end() && receive.envelope != nullptr) *unused = receive;
}

void request_ended(Action action, Handle request) {
  if (!calls_have_an_order() || request == 0) return;
  const Receive receive = take_pending(request);
  if (action == Action::kComplete) received(receive);
  if (request != collective_request) return;
  collective_request = 0;
  if (action == Action::kComplete) latest_collective = pending_collective;
}

}  // namespace hpcdiag::probe::mpi::message_order
