// What each rank keeps of its collectives, so that the members' calls can be compared. All of it is
// written before the call, and none of it grows with the number of calls or of freed communicators.
// Windows and files count as communicators here.
//
// A collective's position stands for its communicator and its number there. Calls with the same
// arguments are counted together, with the sums of their positions and of the squares. Where two
// ranks differ in one call, the differences of those sums give its position, however long ago it
// was. The latest calls are also kept one by one.
#pragma once

#include <bit>

#include "libprobe/format/mpi_types.hpp"

namespace hpcdiag::format {

constexpr uint64_t scramble(uint64_t value) {
  value = (value + 0x9e3779b97f4a7c15U) * 0xff51afd7ed558ccdU;
  value = (value ^ (value >> 32)) * 0xc4ceb9fe1a85ec53U;
  return value ^ (value >> 29);
}

constexpr uint64_t position_of(uint64_t identity, uint64_t number) {
  return (identity >> 32 << 32) + number;
}

// Sums of weights, each at a position. All arithmetic wraps.
struct PositionSums {
  uint64_t plain = 0;
  uint64_t by_position = 0;
  uint64_t by_square = 0;

  static constexpr PositionSums at(uint64_t position) { return {1, position, position * position}; }
  // A weight of 1 at each of a communicator's first `count` collectives.
  static constexpr PositionSums of_first(uint64_t identity, uint64_t count) {
    const uint64_t start = position_of(identity, 0);
    const __uint128_t numbers = static_cast<__uint128_t>(count) * (count + 1) / 2;
    const auto squares = static_cast<uint64_t>(numbers * (2 * count + 1) / 3);
    const auto sum = static_cast<uint64_t>(numbers);
    return {count, count * start + sum, count * start * start + 2 * start * sum + squares};
  }

  constexpr PositionSums& operator+=(const PositionSums& other) {
    plain += other.plain;
    by_position += other.by_position;
    by_square += other.by_square;
    return *this;
  }
  constexpr PositionSums& operator-=(const PositionSums& other) {
    return *this += other * UINT64_MAX;
  }
  constexpr PositionSums operator*(uint64_t weight) const {
    return {plain * weight, by_position * weight, by_square * weight};
  }
  // One word that is linear in all three.
  constexpr uint64_t folded() const {
    return plain * scramble(1) + by_position * scramble(2) + by_square * (scramble(3) | 1);
  }
  constexpr bool operator==(const PositionSums&) const = default;
};

// What the members must pass alike to one collective. A call that moves nothing has no root,
// operation or signature.
struct CollectiveArguments {
  enum Flag : uint8_t {
    kInPlace = 1,         // set only where all members must use MPI_IN_PLACE, or none
    kPairwise = 2,        // each pair of members has its own amount: see PairSums
    kSetting = 4,         // `bytes` is some other argument, such as a file's access mode
    kUnknownAmount = 8,   // a count or datatype is invalid, or unknown to the probe
    kPairsHaveBytes = 16  // pairwise, and some of it is MPI_BYTE or the like
  };
  static constexpr int kRootBits = 24;
  static constexpr uint16_t kNoSignature = UINT16_MAX;
  static constexpr uint64_t kByteWeight = scramble(4) | 1;
  static constexpr uint64_t kRootWeight = scramble(5) | 1;

  uint64_t bytes = 0;     // of one member's block; the low 40 bits
  uint32_t function = 0;  // a hash of its name, which is equal for functions that match each other
  int32_t root = 0;       // for MPI_Reduce_scatter, a hash of the counts
  uint16_t signature = kNoSignature;  // index of MpiSignatureRecord
  ReductionOp op = ReductionOp::kUnknown;
  uint8_t flags = 0;
  uint32_t reserved = 0;

  // Both hashes leave the signature out, since members may differ in that harmlessly.
  constexpr uint64_t hash_of_kind() const {
    return scramble(uint64_t{function} << 16 | static_cast<uint64_t>(op) << 8 | (flags & kInPlace));
  }
  constexpr uint64_t hash() const {
    return hash_of_kind() + bytes * kByteWeight + static_cast<uint64_t>(root) * kRootWeight;
  }

  constexpr uint64_t packed_values() const {
    return bytes << kRootBits | (static_cast<uint32_t>(root) & ((1U << kRootBits) - 1));
  }
  constexpr void unpack_values(uint64_t packed) {
    bytes = packed >> kRootBits;
    root = static_cast<int32_t>(packed << (32 - kRootBits)) >> (32 - kRootBits);
  }
};

// The members of an intercommunicator are numbered through both of its groups.
constexpr uint64_t sender_weight(uint32_t member) {
  return scramble(member) | 1;
}
constexpr uint64_t receiver_weight(uint32_t member) {
  return std::rotl(scramble(member), 32) | 1;
}
// These add up to 0 over the members, and so do their products with anything that all agree on.
constexpr uint64_t cancelling_weight(uint32_t member, uint32_t members) {
  return scramble(member) - scramble(member + 1 < members ? member + 1 : 0);
}

// Communicators with the same members, whose calls are counted together. MPI_COMM_WORLD has a set
// of its own, and the first few that are made from one parent are in different sets.
struct MpiCollectiveSetRecord {
  static constexpr uint16_t kKind = 165;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint64_t kWorld = 1;
  static constexpr uint64_t kAlone = 2;     // those with one member
  static constexpr uint64_t kUnknown = 4;   // those without an identity
  static constexpr uint64_t kOverflow = 6;  // past the limits; compared by `imbalance` alone
  uint64_t key;                             // the same in all members; odd but for those three
  uint64_t communicators;
  uint64_t identities;  // their sum
  PositionSums freed;   // the collectives of those that have been freed
  uint32_t group;       // MpiCommunicatorRecord::group
  uint32_t member;
  uint32_t members;
  uint32_t reserved;
};
static_assert(sizeof(MpiCollectiveSetRecord) == 64);

// One site's calls on one set with the same arguments, in the order of their first calls.
struct MpiCollectiveCallsRecord {
  static constexpr uint16_t kKind = 166;
  static constexpr uint16_t kVersion = 1;
  uint32_t set;
  uint32_t site;
  uint32_t stack;          // of the first call
  uint32_t creation_site;  // of the communicators
  CollectiveArguments arguments;
  uint64_t first_identity;
  uint64_t first_number;
  // 1 in the record that takes a site's calls once it has had many values of `bytes` and `root`.
  // Those in `arguments` are then the first call's.
  uint64_t varies;
  PositionSums positions;  // with a weight of 1
  PositionSums hashes;     // if it `varies`: with the weight CollectiveArguments::hash
  // These add up to 0 over all ranks and sites of a correct job: PairSums::pairs and ::types, and
  // in the set kOverflow also the folded hashes with their cancelling_weight.
  uint64_t imbalance;
  uint64_t type_imbalance;

  constexpr PositionSums all_hashes() const {
    return varies != 0 ? hashes : positions * arguments.hash();
  }
};
static_assert(sizeof(MpiCollectiveCallsRecord) == 128);

// A communicator's latest collectives. The record is reused with its MpiCommunicatorRecord.
struct MpiCollectiveLogRecord {
  static constexpr uint16_t kKind = 167;
  static constexpr uint16_t kVersion = 1;
  uint64_t identity;
  uint32_t communicator;  // index of MpiCommunicatorRecord
  uint32_t set;
  Span slots;       // a ring, by the collective's number; its size is a power of 2
  uint32_t member;  // this process
  uint32_t freed;   // 1 once it counts in MpiCollectiveSetRecord::freed
};
static_assert(sizeof(MpiCollectiveLogRecord) == 32);

struct MpiCollectiveSlotRecord {
  static constexpr uint16_t kKind = 168;
  static constexpr uint16_t kVersion = 1;
  static constexpr int kIndexShift = 48;
  uint64_t call;    // its position, plus the index of its MpiCollectiveCallsRecord so shifted
  uint64_t values;  // CollectiveArguments::packed_values, if that record `varies`
};
static_assert(sizeof(MpiCollectiveSlotRecord) == 16);

// The bytes that a member sends to each other one, less those that it expects from each, under
// several weights. Over all members, each sum but the last two is 0 if every pair agrees.
struct PairSums {
  uint64_t bytes = 0;
  uint64_t squares = 0;
  uint64_t by_sender = 0;    // with the sender_weight
  uint64_t by_receiver = 0;  // with the receiver_weight
  PositionSums pairs;        // with both
  PositionSums types;        // with both, and MpiSignatureRecord::alike
  uint64_t with_bytes = 0;   // calls with kPairsHaveBytes
  uint64_t unknown = 0;      // calls with kUnknownAmount

  constexpr void add(const PairSums& other, uint64_t times) {
    bytes += other.bytes * times;
    squares += other.squares * times;
    by_sender += other.by_sender * times;
    by_receiver += other.by_receiver * times;
    pairs += other.pairs * times;
    types += other.types * times;
    with_bytes += other.with_bytes * times;
    unknown += other.unknown * times;
  }
};

// A reader tells a record that was being written by its last member, which is this.
template <Record R>
uint64_t check_word(const R& record) {
  return section_checksum(reinterpret_cast<const std::byte*>(&record),
                          sizeof record - sizeof(uint64_t)) +
         record.identity;
}

// A pairwise collective: one of a communicator's latest, or the first of its site.
struct MpiPairwiseRecord {
  static constexpr uint16_t kKind = 169;
  static constexpr uint16_t kVersion = 1;
  uint64_t identity;
  uint64_t number;
  uint32_t calls;  // index of MpiCollectiveCallsRecord
  uint32_t member;
  uint32_t members;
  uint16_t sent_signature;
  uint16_t expected_signature;
  uint64_t sent_bytes;
  uint64_t expected_bytes;
  PairSums sums;  // of the communicator's pairwise collectives up to this one
  uint64_t check;
};
static_assert(sizeof(MpiPairwiseRecord) == 152);

// The hashes of a communicator's first `number` collectives. It has these at even steps.
struct MpiCollectiveCheckpointRecord {
  static constexpr uint16_t kKind = 193;
  static constexpr uint16_t kVersion = 1;
  uint64_t identity;
  uint64_t number;
  PositionSums hashes;
  uint64_t check;
};
static_assert(sizeof(MpiCollectiveCheckpointRecord) == 48);

// The one fault of MpiCheck::kCollective: the block that a rank sends to itself is not what it
// expects. These index MpiFaultRecord::values. A type is a NamedTypeId, unknown for a mixture.
enum OwnBlockValue {
  kSentBytes,
  kSentType,
  kSentElementBytes,
  kExpectedBytes,
  kExpectedType,
  kExpectedElementBytes
};

// Whether a signature may be compared: MPI_BYTE and MPI_PACKED stand for anything.
constexpr bool is_typed(const MpiSignatureRecord* signature) {
  return signature != nullptr &&
         (signature->flags & (signature->kHasRawBytes | signature->kHasUnknown)) == 0;
}

}  // namespace hpcdiag::format
