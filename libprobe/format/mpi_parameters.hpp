// What a valid argument is, for each parameter of each function in calls.txt.
#pragma once

#include "libprobe/format/mpi_functions.hpp"

namespace hpcdiag::format {

enum class ParameterCheck : uint8_t {
  kNone,
  // Addresses.
  kPointer,  // not null, unless it is an array of no elements
  kString,
  kCallback,
  kBase,       // of `size` bytes
  kNewStatus,  // may be MPI_STATUS_IGNORE
  kStatus,     // may not
  // Numbers. A count is an MPI_Count in a function's large form, and a size always has 64 bits.
  kNatural,
  kNaturals,
  kPositive,
  kCount,
  kCounts,
  kSize,
  kOffset,
  kTag,
  kReceiveTag,
  kColor,
  kPosition,  // in a packed buffer, whose size is the parameter before
  // One of MPI's constants, or several of them ORed.
  kMode,
  kLockType,
  kOrder,
  kWhence,
  kThreadLevel,
  // Handles.
  kCommunicator,
  kGroup,
  kWindow,
  kFile,
  kOp,
  kInfo,
  kHints,  // an info, or MPI_INFO_NULL
  kDatatype,
  kDatatypes,
  kCommitted,
  kTargetType,
  kToCommit,
  kToFree,
  kBridge,  // the communicator between the leaders of MPI_Intercomm_create
  // Ranks in the communicator or window.
  kDest,
  kSource,
  kRoot,
  kTarget,
  kMember,  // in the local group, and none of MPI's constants
  kMembers,
  kRemoteLeader,
  // Ranks in the group that is the first parameter.
  kSubset,      // each at most once
  kGroupRanks,  // or MPI_PROC_NULL
  kRanges,
  // Topologies and subarrays.
  kGrid,     // its sizes, for at most the communicator's ranks
  kFactors,  // of MPI_Dims_create
  kDirection,
  kCoordinates,
  kNodes,
  kEdges,
  kStarts,  // of a subarray, after its sizes and subsizes
};

// Captures store these.
enum class CommunicatorKind : uint8_t { kAny, kIntra, kInter, kCartesian, kGraph, kTopology };

struct CheckedParameter {
  Position position = kAbsent;
  ParameterCheck check = ParameterCheck::kNone;
  Position length = kAbsent;  // of an array
};

// kMpiParameters has one for each MpiFunction::id.
struct MpiParameters {
  CommunicatorKind communicator;
  bool exclusive;  // rank 0 gets no result
  bool any_time;   // it may be called before MPI_Init and after MPI_Finalize
  std::array<CheckedParameter, 10> checked;  // up to the first with kNone
};

// "recvcount"; empty if there is no such parameter.
std::string_view parameter_name(const MpiFunction& function, size_t position);

}  // namespace hpcdiag::format
