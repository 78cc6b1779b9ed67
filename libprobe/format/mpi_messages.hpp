// What a rank sent and received, in a form that can be compared with its peers'.
//
// Messages with one envelope (communicator, sender, receiver and tag) match in order: the nth that
// is sent goes to the nth receive. So each side numbers them from 1, and tallies those numbers by
// call site and type signature. Envelopes that do not fit are pooled: there a message's number is
// pool_key() plus its tag, so that the sums over all ranks still agree.
#pragma once

#include "libprobe/format/container.hpp"

namespace hpcdiag::format {

// `sender` and `receiver` are ranks of MPI_COMM_WORLD.
constexpr uint64_t pool_key(uint64_t communicator, int32_t sender, int32_t receiver) {
  const uint64_t ranks =
      uint64_t{static_cast<uint32_t>(sender)} << 32 | static_cast<uint32_t>(receiver);
  const uint64_t key = (communicator * 0x9e3779b97f4a7c15U ^ ranks) * 0xff51afd7ed558ccdU;
  return key ^ key >> 29;
}

// One thread's messages to or from one peer, with one communicator and tag.
struct MpiEnvelopeRecord {
  static constexpr uint16_t kKind = 170;
  static constexpr uint16_t kVersion = 1;
  // Is added to the identity for partitioned operations, which match only each other.
  static constexpr uint64_t kPartitioned = uint64_t{1} << 40;
  uint64_t communicator;  // MpiCommunicatorRecord::identity
  uint64_t messages;
  int32_t peer;
  int32_t tag;
  uint32_t communicator_index;  // that record may have been reused since
  uint16_t thread;
  uint8_t sends;
  uint8_t overflowed;  // 1 if some of its messages are in the pool
};
static_assert(sizeof(MpiEnvelopeRecord) == 32);

// The messages of one envelope, or of the pool, at one site and with one type signature. A send is
// counted before MPI sees it, and so is a receive that names its source and tag.
struct MpiTallyRecord {
  static constexpr uint16_t kKind = 171;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint16_t kNoWildcard = UINT16_MAX;
  enum Flag : uint16_t {
    kSends = 1,
    kEmpty = 2,      // sends of no data, which fit any receive
    kUnordered = 4,  // counted later than they were matched, so their numbers prove nothing
    kWithdrawn = 8,  // another tally has counted these, but they failed or were cancelled
  };
  uint64_t count;
  uint64_t sum;  // of their numbers
  uint64_t last;
  uint64_t first;
  uint64_t first_ns;     // when the first was counted; 0 for a receive that MPI had by then
  uint32_t first_bytes;  // of the message, or the room for it; at most UINT32_MAX
  uint32_t least_bytes;  // no send was shorter
  uint32_t envelope;     // index of MpiEnvelopeRecord; kNoIndex in the pool
  uint32_t site;         // for a persistent request, of the call that made it
  uint32_t signature;    // index of MpiSignatureRecord, or kNoIndex
  uint16_t wildcard;     // index of the MpiWildcardRecord that took them
  uint16_t flags;
};
static_assert(sizeof(MpiTallyRecord) == 64);

// One thread's receives or probes at one site whose envelope, or datatype, is known only later:
// those with a wildcard, and matching probes. The record with no site stands for all that did not
// fit, and matches everything.
struct MpiWildcardRecord {
  static constexpr uint16_t kKind = 172;
  static constexpr uint16_t kVersion = 1;
  // A round is a run of its receives with nothing between them that marks a new step.
  enum Rounds : uint32_t {
    kIrregular = 1,        // they differ in size or tag, or something may synchronize between them
    kSendsBetween = 2,     // the thread sends between rounds, and receives nothing else
    kReceivesFirst = 4,    // its first round has a source that the thread had not sent to
    kReceivesBetween = 8,  // the thread makes other receives
  };
  uint64_t communicator;  // MpiCommunicatorRecord::identity
  uint64_t posted;
  uint64_t settled;  // of those, the ones that are in a tally now, or were cancelled
  int32_t source;    // a peer, or kAnyPeer
  int32_t tag;       // or kAnyTag
  uint32_t site;
  uint32_t signature;
  uint32_t round_size;  // 0 until a second round begins
  uint32_t rounds;      // Rounds bits
};
static_assert(sizeof(MpiWildcardRecord) == 48);

// A later receive took a message that an earlier one from MPI_ANY_SOURCE could have taken: that one
// was still pending, or the thread had done nothing since that a sender could have waited for.
struct MpiRivalRecord {
  static constexpr uint16_t kKind = 173;
  static constexpr uint16_t kVersion = 1;
  uint32_t wildcard;        // index of the earlier one's MpiWildcardRecord
  int32_t wildcard_source;  // of the message that it did take
  uint32_t site;            // of the later one
  uint32_t rival_wildcard;  // its MpiWildcardRecord, or kNoIndex if it named its source
  int32_t source;
  int32_t tag;
  uint32_t has_other_size;  // 1 if their buffers differ in size
  uint32_t reserved;
};
static_assert(sizeof(MpiRivalRecord) == 32);

// What keeps a process's tallies from being exact. It has at most one.
struct MpiTallyDoubtsRecord {
  static constexpr uint16_t kKind = 174;
  static constexpr uint16_t kVersion = 1;
  uint64_t cancels;  // of requests in a tally, whose outcome is not known
  uint64_t lost;     // messages that their envelope's numbers leave out
};
static_assert(sizeof(MpiTallyDoubtsRecord) == 16);

}  // namespace hpcdiag::format
