// What each MPI function means: the roles of its parameters, and its traits. The values are
// generated from calls.txt. The probe and the analyzers both ask here, and neither interprets a
// name.
#pragma once

#include <string_view>

#include "libprobe/format/mpi.hpp"
#include "libprobe/format/objects.hpp"

namespace hpcdiag::format {

// The index of a parameter in the C prototype.
using Position = uint8_t;
inline constexpr Position kAbsent = UINT8_MAX;

// What a function does, where its category and parameters do not say.
enum class Action : uint8_t {
  kNone,
  kInit,
  kFinalize,
  kAbort,
  kSessionInit,
  kSessionFinalize,
  kGetContents,  // MPI_Type_get_contents
  kConnect,      // starts or connects to another MPI program
  kCommit,
  kAllocateMemory,
  kFreeMemory,
  kAttachBuffer,
  kDetachBuffer,
  // On a window. Without a `target`, a lock, unlock or flush is for all ranks.
  kFence,
  kBeginAccess,   // MPI_Win_start
  kEndAccess,     // MPI_Win_complete
  kExpose,        // MPI_Win_post
  kAwaitOrigins,  // MPI_Win_wait and MPI_Win_test
  kLock,
  kUnlock,
  kFlush,
  kFlushLocal,
  kSyncWindow,
  kAttachMemory,
  kDetachMemory,
  // The rest have a `request` parameter.
  kComplete,  // a wait or a test
  kPeek,      // MPI_Request_get_status
  kStart,
  kCancel,
  kFreeRequest,
};

enum class SendMode : uint8_t { kNone, kStandard, kBuffered, kSynchronous, kReady };

// Who may have to wait for whom in a collective, be it on a communicator, a window or a file.
enum class Shape : uint8_t {
  kNone,       // not a collective
  kOneToAll,   // every rank for the root
  kAllToOne,   // the root for every rank
  kAllToAll,   // every rank for every other
  kPrefix,     // every rank for the lower ranks
  kNeighbors,  // every rank for its neighbours in the topology
};

// Whether no rank can finish a collective before all have entered it (on an intercommunicator: all
// of the remote group). This is a guarantee, whereas a Shape says only what may happen.
enum class Synchronization : uint8_t { kNotGuaranteed, kWithData, kAlways };

// The parameters that describe one buffer. `counts` and `types` are arrays with an element per
// peer.
struct BufferParameters {
  Position buffer = kAbsent;
  Position count = kAbsent;
  Position counts = kAbsent;
  Position displacements = kAbsent;
  Position type = kAbsent;
  Position types = kAbsent;

  constexpr explicit operator bool() const { return buffer != kAbsent; }
  constexpr bool has_type() const { return type != kAbsent || types != kAbsent; }
};

struct HandleParameter {
  Position position = kAbsent;
  ObjectKind kind = ObjectKind::kRequest;

  constexpr explicit operator bool() const { return position != kAbsent; }
};

// For a nonblocking or persistent function, the send mode, shape and synchronization are those of
// the operation that its request stands for.
struct MpiFunction {
  const char* name = "";  // of the C function, as captures store it; empty if it is unknown
  uint16_t id = 0;        // its index in the table, which differs between versions
  CallCategory category = CallCategory::kHandle;
  Action action = Action::kNone;
  SendMode send_mode = SendMode::kNone;
  Shape shape = Shape::kNone;
  Synchronization synchronization = Synchronization::kNotGuaranteed;
  bool nonlocal = false;    // the call itself may block until another rank makes some call
  bool per_peer = false;    // every rank sends a separate block to each peer
  bool duplicates = false;  // the new handle is a copy of `comm` or `oldtype`
  bool by_members = false;  // collective over the new communicator's members, not over `comm`
  uint8_t callbacks = 0;    // a bit for the position of each function that it registers

  BufferParameters send{};        // what MPI reads: a message, an origin buffer, data for a file
  BufferParameters receive{};     // what MPI writes
  Position partitions = kAbsent;  // multiplies the count
  Position op = kAbsent;
  Position dest = kAbsent;
  Position source = kAbsent;
  Position root = kAbsent;
  Position tag = kAbsent;  // of the send, or of a communicator's creation
  Position recvtag = kAbsent;
  Position comm = kAbsent;
  Position status = kAbsent;  // of a message, or an array of them
  Position code = kAbsent;    // of MPI_Abort
  Position color = kAbsent;
  Position group = kAbsent;
  Position mode = kAbsent;  // a window call's assertion, or a file's access mode
  // Memory that is given to MPI, or that MPI allocates.
  Position base = kAbsent;
  Position new_base = kAbsent;  // where MPI writes the address
  Position size = kAbsent;
  Position disp_unit = kAbsent;
  // Calls on existing requests.
  Position request = kAbsent;  // one request, or an array of `n`
  Position n = kAbsent;
  Position flag = kAbsent;
  Position index = kAbsent;
  Position outcount = kAbsent;
  Position indices = kAbsent;
  // One-sided calls.
  Position win = kAbsent;
  Position target = kAbsent;  // a rank in the window's group
  Position target_disp = kAbsent;
  Position target_count = kAbsent;
  Position target_type = kAbsent;
  Position comparebuf = kAbsent;
  Position lock_type = kAbsent;
  // MPI-IO.
  Position file = kAbsent;
  Position offset = kAbsent;
  Position file_status = kAbsent;
  // Calls on datatypes.
  Position blocks = kAbsent;  // the count of a constructor
  Position blocklength = kAbsent;
  Position blocklengths = kAbsent;
  Position oldtype = kAbsent;
  Position oldtypes = kAbsent;
  Position committed_type = kAbsent;
  Position queried_type = kAbsent;
  Position returned_types = kAbsent;
  HandleParameter frees{};
  HandleParameter makes{};
  HandleParameter also_makes{};

  constexpr bool known() const { return name[0] != '\0'; }

  constexpr bool makes_a(ObjectKind kind) const {
    return (makes && makes.kind == kind) || (also_makes && also_makes.kind == kind);
  }
  // It starts an operation and returns a request for it.
  constexpr bool is_nonblocking() const { return makes_a(ObjectKind::kRequest); }
  // It only prepares an operation, for MPI_Start.
  constexpr bool is_persistent() const { return makes_a(ObjectKind::kPersistentRequest); }
  // It returns no request. `nonlocal` says whether it can be held up by another rank.
  constexpr bool is_blocking() const { return !is_nonblocking() && !is_persistent(); }

  // Point-to-point messages. Both hold for MPI_Sendrecv, and for persistent functions too.
  constexpr bool sends_message() const { return send_mode != SendMode::kNone; }
  constexpr bool receives_message() const {
    return category == CallCategory::kPointToPoint && receive;
  }
  constexpr bool is_probe() const { return source != kAbsent && !receive; }

  // It looks for a result without waiting for one, like MPI_Test and MPI_Iprobe.
  constexpr bool is_poll() const { return (flag != kAbsent || outcount != kAbsent) && !nonlocal; }
  // One complete request among its array is enough, as in MPI_Waitany and MPI_Testsome.
  constexpr bool needs_any_request() const { return index != kAbsent || indices != kAbsent; }

  // One of the collective communication calls: not one that makes a handle or accesses a file.
  constexpr bool is_blocking_collective() const {
    return category == CallCategory::kCollective && !makes;
  }
  // Every member of `comm` makes this call, and all members make such calls in the same order.
  constexpr bool is_collective_on_comm() const {
    return shape != Shape::kNone && comm != kAbsent && !by_members;
  }
  // Whether the call, or its nonblocking request, cannot finish before all members have entered.
  constexpr bool synchronizes(bool moves_data) const {
    return !is_persistent() && (synchronization == Synchronization::kAlways ||
                                (synchronization == Synchronization::kWithData && moves_data));
  }

  constexpr bool reads_file() const { return category == CallCategory::kIo && receive; }
  constexpr bool writes_file() const { return category == CallCategory::kIo && send; }
};

// Looks up "MPI_Isend", or its PMPI_ or _c form. For any other name the result is not known(): a
// local, blocking function with no parameters.
const MpiFunction& mpi_function(std::string_view name);

}  // namespace hpcdiag::format
