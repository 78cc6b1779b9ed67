// One thread's envelopes and tallies: see format/mpi_messages.hpp.
#pragma once

#include "libprobe/base/hash_map.hpp"
#include "libprobe/collectors/mpi/accounting/tally_cursor.hpp"
#include "libprobe/format/mpi.hpp"

namespace hpcdiag::probe::mpi {

// A send or a receive.
struct Transfer {
  bool sends() const { return (flags & format::MpiTallyRecord::kSends) != 0; }
  // Whether its peer and communicator have names that other ranks share, or a wildcard.
  bool can_be_compared() const {
    return communicator != 0 && (peer >= 0 || (peer == format::kAnyPeer && !sends()));
  }
  bool has_wildcard() const {
    return !sends() && (peer == format::kAnyPeer || tag == format::kAnyTag);
  }

  uint64_t communicator = 0;  // its identity
  uint32_t communicator_index = format::kNoIndex;
  int32_t peer = format::kNoPeer;
  int32_t tag = 0;
  uint32_t site = format::kNoIndex;
  uint32_t signature = format::kNoIndex;
  uint16_t wildcard = format::MpiTallyRecord::kNoWildcard;
  uint16_t flags = 0;  // of its tally
  uint64_t bytes = 0;
  uint64_t least_bytes = 0;  // of the later messages that a cursor will count like this one
  bool has_reached_mpi = false;
};

format::MpiTallyDoubtsRecord& tally_doubts();

class MessageTallies {
 public:
  // Counts the message, and points `cursor` at its tally. It must have no wildcard.
  void count(const Transfer& message, TallyCursor& cursor);
  void count(const Transfer& message) {
    TallyCursor cursor;
    count(message, cursor);
  }
  // The same, if a cursor with this one's key has had the tag before. Otherwise false.
  bool count_again(TallyCursor& cursor, int32_t tag);

  bool has_sent(uint64_t communicator, int32_t peer, int32_t tag) const;

 private:
  struct Envelope {
    format::MpiEnvelopeRecord* record;
    uint32_t index;
  };
  struct Tags {  // that have an envelope, with one communicator and peer
    uint32_t count;
    int32_t highest;
  };
  struct Target {
    uint64_t* messages;
    format::MpiTallyRecord* tally;
  };

  Envelope find_envelope(const Transfer& message, uint64_t peer_key);
  format::MpiTallyRecord* find_tally(const Transfer& message, uint32_t envelope, uint64_t number);

  HashMap<Tags> tags_;
  HashMap<Envelope> envelopes_;
  HashMap<format::MpiTallyRecord*> tallies_;
  HashMap<Target> targets_;  // by a cursor's key and a tag
  format::MpiTallyRecord unread_{};
  uint16_t thread_ = 0;
};

}  // namespace hpcdiag::probe::mpi
