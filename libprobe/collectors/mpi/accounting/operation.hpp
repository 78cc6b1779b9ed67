// The send, receive or collective that a request stands for.
#pragma once

#include "libprobe/collectors/mpi/accounting/envelope.hpp"

namespace hpcdiag::probe::mpi {

struct Operation {
  Envelope envelope;
  uint64_t bytes = 0;
  uint32_t flags = 0;  // RequestFlag bits
};

// Describes the operation of a nonblocking or persistent call.
Operation operation_of(auto arguments, const Envelope& envelope, uint64_t bytes) {
  const MpiFunction& spec = arguments.spec;
  uint32_t flags = 0;
  if (spec.receive && spec.category != CallCategory::kCollective &&
      !arguments.is_proc_null(spec.source) && !arguments.is_proc_null(spec.target))
    flags |= kActiveReceive;
  if (spec.dest != kAbsent && spec.source != kAbsent) flags |= kExchanges;
  if (is_numbered_collective(spec)) {
    flags |= kJoinsCollective;
  } else if (envelope.source != format::kNoPeer) {
    flags |=
        kReceivesMessage | (envelope.source == format::kAnyPeer ? uint32_t{kFromAnySource} : 0);
  } else if (envelope.dest != format::kNoPeer) {
    flags |= kSendsMessage;
  }
  return {envelope, bytes, flags};
}

// A receive's arguments may not say what arrives.
inline void ask_for_statuses_if_needed(uint32_t flags, uint64_t bytes, int32_t receive_tag) {
  constexpr uint64_t kSmallBuffer = 1024;  // below this size, a buffer is taken to be filled
  if (!completions_need_statuses.load(std::memory_order_relaxed) &&
      (flags & kReceivesMessage) != 0 &&
      ((flags & kFromAnySource) != 0 || bytes >= kSmallBuffer || receive_tag == format::kAnyTag)) {
    completions_need_statuses.store(true, std::memory_order_relaxed);
  }
}

inline PendingOperation pending_of(const Operation& operation, uint32_t site) {
  const Envelope& envelope = operation.envelope;
  const bool receives = (operation.flags & kReceivesMessage) != 0;
  ask_for_statuses_if_needed(operation.flags, operation.bytes, envelope.receive_tag);
  format::MpiOperation record{
      0,
      site,
      envelope.communicator_index,
      receives ? envelope.source : envelope.dest,
      receives ? envelope.receive_tag : envelope.tag,
      static_cast<uint32_t>(std::min<uint64_t>(operation.bytes, UINT32_MAX)),
      receives ? format::OperationKind::kReceive : format::OperationKind::kSend};
  if ((operation.flags & kJoinsCollective) != 0 && envelope.communicator != nullptr) {
    record.kind = format::OperationKind::kCollective;
    // A persistent collective keeps the number of its _init call as its tag.
    if ((operation.flags & kStarted) == 0)
      record.tag = static_cast<int32_t>(envelope.communicator->collectives());
  }
  return {record, operation.flags, envelope.communicator};
}

}  // namespace hpcdiag::probe::mpi
