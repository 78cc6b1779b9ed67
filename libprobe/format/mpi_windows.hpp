// Windows for one-sided communication, and the accesses to them. Only a target knows its window's
// size and displacement unit, so origins store displacements, and the analyzers make bytes of them.
#pragma once

#include "libprobe/format/mpi_types.hpp"

namespace hpcdiag::format {

// The kinds of MpiCheck::kOneSided. values[0] is the target as a peer, or kNoPeer.
enum class WindowFault : uint16_t {
  kNoEpoch,               // the other call ended the latest epoch, if there was one
  kTargetNotInEpoch,      // the other call is the latest lock, or the MPI_Win_start
  kRequestNotPassive,     // such as MPI_Rput under a fence
  kNothingToEnd,          // an unlock, complete, wait or test
  kFlushWithoutLock,      // no target is locked
  kFlushOfOtherTarget,    // under a lock, but of another target
  kEpochInEpoch,          // the other call opened the outer epoch, or is an access under a fence
  kLeftOpen,              // the call is as that other call; the other is MPI_Win_free
  kFalseNoPrecede,        // the other call is an access that the fence completes
  kNegativeDisplacement,  // values[1]
  // values[1] and [2] are the origin's bytes and first TypeRun; [3] and [4] are the target's. A run
  // is 0 unless it is the only one.
  kTooMuchData,
  kTypesDiffer,
  // With an earlier access of this origin. values[1] is the window's identity, [2] the target's
  // rank in it, [3] the displacement unit under which they overlap or 0 under any, [4] the
  // displacement, [5] and [6] the WindowUse of each call.
  kConflict,
  // For these three, the call made the window, and the other is where the memory was seen to go.
  // From here on, values[1] is the window's identity.
  kFreedMpisMemory,
  kMemoryFreed,
  kMemoryOutOfScope,
  kExposedWithoutMemory,  // after either of the last two; the other call made the window
};

// The record of a freed window may be reused for a later one.
struct MpiWindowRecord {
  static constexpr uint16_t kKind = 178;
  static constexpr uint16_t kVersion = 1;
  enum Flag : uint32_t {
    kDynamic = 1,
    kFreed = 2,
    kLostAttachments = 4,
    kLostAccesses = 8,  // under --verify, some of its accesses were not kept for comparison
  };
  // Which fences gave MPI_MODE_NOPRECEDE, or MPI_MODE_NOSUCCEED.
  struct Assertion {
    uint64_t early;  // a bit for each of the first 64
    uint64_t hash;   // of the numbers of all
  };

  uint64_t identity;  // as in MpiCommunicatorRecord; 0 while the record is being replaced
  int64_t bytes;
  int64_t displacement_unit;
  int32_t rank;
  uint32_t flags;
  uint32_t site;
  // The site of an earlier window in this record that was unlike all that are kept, or kNoIndex.
  uint32_t lost_site;
  // If MPI_Finalize was called in an epoch: the call that is as for kLeftOpen. Else kNoIndex.
  uint32_t left_open_site;
  uint32_t finalize_site;
  uint64_t fences;
  std::array<Assertion, 2> assertions;
  std::array<uint32_t, 2> asserting_sites;  // of the latest fence that gave each
  std::array<uint32_t, 8> fence_sites;      // of the first fences
};
static_assert(sizeof(MpiWindowRecord) == 128);

// An access's first byte, or the one past its last, is `offset` bytes from its displacement.
struct WindowReach {
  int64_t displacement;
  int64_t offset;
  int32_t target;  // its rank in the window
  uint32_t site;   // kNoIndex if there is no such access
};

// This origin's lowest and highest access to one target, or in a large window to several, if their
// displacement unit is the origin's.
struct MpiReachRecord {
  static constexpr uint16_t kKind = 179;
  static constexpr uint16_t kVersion = 1;
  uint64_t window;  // index of MpiWindowRecord
  WindowReach lowest;
  WindowReach highest;
};
static_assert(sizeof(MpiReachRecord) == 56);

// Memory that was attached to a dynamic window at some time.
struct MpiAttachmentRecord {
  static constexpr uint16_t kKind = 190;
  static constexpr uint16_t kVersion = 1;
  uint64_t window;  // its identity
  int64_t address;
  int64_t bytes;
};
static_assert(sizeof(MpiAttachmentRecord) == 24);

// What is done to some bytes of a window.
struct WindowUse {
  enum class Kind : uint16_t {
    kNone,
    kPut,
    kGet,
    kAtomic,  // an accumulate, or one of its kin
    // The rest are the target's own, and have no displacement.
    kLocalRead,   // the buffer of an MPI call
    kLocalWrite,  // likewise
    kChanged,     // the bytes differed before a fence from what they were after the previous one
    kNoPut,       // the fence that opened the epoch gave MPI_MODE_NOPUT
    // No use: the epoch of the origin whose rank is `displacement` met MPI_Win_post number
    // `offset`.
    kExposure,
  };

  Kind kind;
  ReductionOp op;  // for kAtomic, as are the next two; kUnknown for MPI_Compare_and_swap
  uint8_t reserved;
  NamedTypeId type;
  uint16_t element_bytes;

  constexpr bool is_remote() const { return kind <= Kind::kAtomic; }
  constexpr bool writes() const {
    return kind == Kind::kPut || kind == Kind::kLocalWrite ||
           (kind == Kind::kAtomic && op != ReductionOp::kNoOp);
  }
  bool operator==(const WindowUse&) const = default;
};
static_assert(sizeof(WindowUse) == 8);

// Whether two atomic accesses take the same bytes for different numbers.
constexpr bool have_unlike_elements(WindowUse left, WindowUse right) {
  const auto is_real = [](WindowUse use) {
    const TypeGroup group = named_type(use.type).group;
    return group == TypeGroup::kFloating || group == TypeGroup::kComplex;
  };
  return left.type > NamedTypeId::kPacked && right.type > NamedTypeId::kPacked &&
         (left.element_bytes != right.element_bytes || is_real(left) != is_real(right));
}

// Whether the outcome is undefined if both are done to a byte at once. `left` is remote. MPI keeps
// the atomic accesses of one origin in order.
constexpr bool conflict(WindowUse left, WindowUse right, bool same_origin) {
  using Kind = WindowUse::Kind;
  if (right.kind == Kind::kChanged) return left.kind == Kind::kGet;  // a write explains the change
  if (!left.writes() && !right.writes()) return false;
  if (left.kind != Kind::kAtomic || right.kind != Kind::kAtomic) return true;
  return have_unlike_elements(left, right) ||
         (!same_origin && left.op != right.op && left.writes() && right.writes() &&
          left.op != ReductionOp::kUnknown && right.op != ReductionOp::kUnknown);
}

// Under --verify: some or all of the bytes of one use. The table has a process's first and latest.
struct MpiAccessRecord {
  static constexpr uint16_t kKind = 191;
  static constexpr uint16_t kVersion = 1;
  static constexpr size_t kMost = 768;  // a table of this size may have lost some
  enum class Epoch : uint32_t {
    kFence,  // `number` counts the window's fences
    kStart,  // it counts the origin's epochs with this target
    // Under a shared lock. It stands for the collectives before and after, and the origin did
    // nothing between completing the access and the latter by which to tell another rank.
    kLock,
  };

  uint64_t window;  // its identity; 0 while the record is being replaced
  uint64_t number;
  int64_t displacement;
  int64_t offset;  // of the first of `blocks` runs of `bytes`, which are `stride` apart
  int64_t bytes;
  int64_t stride;
  uint32_t blocks;
  Epoch epoch;
  int32_t origin;  // ranks in the window
  int32_t target;
  WindowUse use;
  uint32_t site;
  // Of a write under a fence, `data` has this many bytes of its first element; 0 if it has none.
  uint32_t data_bytes;
  // For kChanged, the 8 bytes from `offset` rounded down to a multiple of 8, and what they were.
  uint64_t data;
  uint64_t previous_data;
};
static_assert(sizeof(MpiAccessRecord) == 96);

}  // namespace hpcdiag::format
