// Whom a call talks to, in world ranks, and the messages that it sends or receives by itself.
#pragma once

#include "libprobe/mpi/thread.hpp"

namespace hpcdiag::probe::mpi {

struct Envelope {
  Communicator* communicator = nullptr;
  int32_t dest = format::kNoPeer;
  int32_t tag = 0;
  int32_t source = format::kNoPeer;  // or the root
  int32_t receive_tag = 0;

  uint32_t communicator_index() const {
    return communicator == nullptr ? format::kNoIndex : communicator->index();
  }
};

inline Envelope read_envelope(Arguments arguments, Communicator* communicator) {
  const CallSpec& spec = arguments.spec;
  const auto peer = [&](Position position) {
    if (position == kAbsent) return format::kNoPeer;
    return communicator == nullptr ? format::kUnknownPeer
                                   : communicator->peer(arguments.integer(position));
  };
  const auto tag = [&](Position position) {
    return position == kAbsent ? 0 : arguments.integer(position);
  };
  return {communicator, peer(spec.dest), tag(spec.tag),
          peer(spec.root != kAbsent ? spec.root : spec.source), tag(spec.recvtag)};
}

inline void show_current_call(format::MpiThreadRecord& record, const Envelope& envelope) {
  record.communicator = envelope.communicator_index();
  record.dest = envelope.dest;
  record.tag = envelope.tag;
  record.source = envelope.source;
  record.receive_tag = envelope.receive_tag;
  record.awaited_count = 0;
}

inline void count_sent(Site& site, const Envelope& envelope, uint64_t bytes, uint64_t ticks) {
  if (envelope.dest == format::kNoPeer) return;
  format::MpiChannelRecord& channel =
      site.count_message(format::ChannelKind::kSent, envelope.dest, bytes, ticks);
  channel.tag = envelope.tag;
  channel.communicator = envelope.communicator_index();
}

inline int32_t true_source(Communicator* communicator, StatusView status) {
  const bool known = status && communicator != nullptr && status.source() >= 0;
  return known ? communicator->peer(status.source()) : format::kUnknownPeer;
}

// For a blocking receive, or a probe that has found a message.
inline void count_arrival(Arguments arguments, Site& site, const Envelope& envelope,
                          uint64_t ticks) {
  if (envelope.source == format::kNoPeer) return;
  const bool takes_it = arguments.spec.type != kAbsent || arguments.spec.makes;
  const bool wildcard = envelope.source == format::kAnyPeer;
  const StatusView status = status_of(arguments);
  format::MpiChannelRecord& channel =
      site.count_message(takes_it ? format::ChannelKind::kReceived : format::ChannelKind::kProbed,
                         wildcard ? true_source(envelope.communicator, status) : envelope.source,
                         status ? status.bytes() : 0, ticks);
  if (wildcard) channel.wildcard = 1;
}

}  // namespace hpcdiag::probe::mpi
