// The faults of MpiCheck::kArgument: see mpi_faults.hpp. A call that has no site, such as
// MPI_Comm_rank, has its function's name as the fault's text.
#pragma once

#include <cstdint>

namespace hpcdiag::format {

// values[0] is the argument, and values[1] its index if the parameter is an array, or else -1. The
// comments give the values after those. Captures store the kinds, so the list grows at the end.
enum class ArgumentFault : uint16_t {
  kNullPointer,
  kNullBuffer,     // its count, and NamedTypeId
  kIgnoredStatus,  // MPI_STATUS_IGNORE, where MPI must read the status
  kNullHandle,     // its ObjectKind, as for the next three
  kNotAHandle,
  kFreedHandle,  // the other site freed it
  kPredefinedFreed,
  kUncommitted,     // the other site made it
  kOutOfRange,      // the least and the most that are valid
  kRankOutOfRange,  // the number of ranks, the RankOf, and the RankConstant that it is
  kRepeatedRank,
  kWildcardTag,
  kNoSuchConstant,
  kWrongCommunicator,  // the CommunicatorKind that the call needs
  kMisplacedInPlace,
  kAliasedBuffers,     // the bytes that they share; 0 if that is unknown
  kMisfitOp,           // the argument is a ReductionOp; the NamedTypeId, or kUnknown if derived
  kToleratedOp,        // the same, for pairs that some MPIs compute rightly
  kForbiddenOp,        // the argument is a ReductionOp that the function never takes
  kMisfitAtomic,       // the argument is the NamedTypeId of an MPI_Compare_and_swap
  kGridTooLarge,       // the argument is the grid's ranks; those of the communicator
  kNotAFactor,         // the argument is the product of the given sizes; the ranks
  kOutsideArray,       // the subarray's size, and the array's
  kPackedOverrun,      // the argument is the position; the data's bytes, and the buffer's
  kNoRoomToBuffer,     // the argument is the message's bytes; the attached bytes, or -1
  kNoRoomForOverhead,  // the same, and then MPI_BSEND_OVERHEAD
  kActiveRequest,      // the other site made it
  kNotPersistent,
  kCollectiveRequest,  // cancelled or freed while active
  kNeverStarted,       // the other site made it; its peer and tag
  kStartedAfterWait,   // takes back one kNeverStarted
  kBeforeInit,
  kAfterFinalize,     // the other site finalized
  kSecondInit,        // the other site initialized
  kOffMainThread,     // the argument is the thread level; the other site initialized
  kLevelNotAskedFor,  // the argument is the level asked for; the level provided
  kInParallelRegion,  // on the main thread, under MPI_THREAD_SINGLE
  kConcurrentCalls,   // the argument is the thread level; the other site is the other call
  kFinalizeOffMain,   // the other site initialized
  kEndedRequest,      // the probe knows of no such live request
};

enum class RankOf : int64_t { kLocalGroup, kRemoteGroup, kGroupArgument, kBridge };
enum class RankConstant : int64_t { kNone, kAnySource, kProcNull, kRoot };

}  // namespace hpcdiag::format
