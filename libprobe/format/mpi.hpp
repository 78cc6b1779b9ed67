// What a process did with MPI.
#pragma once

#include <bit>

#include "libprobe/format/code.hpp"
#include "libprobe/format/series.hpp"

namespace hpcdiag::format {

// Set to 1, it makes the probe turn standard sends into synchronous ones.
inline constexpr const char* kUnbufferedVariable = "HPCDIAG_UNBUFFERED";
// Set to 1, it adds the checks that cost too much for every run.
inline constexpr const char* kVerifyVariable = "HPCDIAG_VERIFY";

enum class MpiState : uint32_t {
  kNotInitialized,
  kInitializing,
  kRunning,
  kFinalizing,
  kFinalized,  // MPI_Finalize has returned, and no session is open
  kAborted,    // MPI_Abort was called, or the process exited from inside an MPI call
};

// With kUnknown, calls were passed through and nothing else about MPI was recorded.
enum class MpiAbi : uint32_t { kUnknown, kOpenMpi, kMpich };

// Which misuse the probe looked for. A capture from before there were checks has kNone.
enum class MpiChecks : uint32_t { kNone, kDefault, kVerify };

struct MpiRecord {
  static constexpr uint16_t kKind = 100;
  static constexpr uint16_t kVersion = 1;
  MpiState state;
  MpiAbi abi;
  int32_t world_rank;    // -1 until MPI_Init or MPI_Session_init returns
  int32_t world_size;    // likewise
  int32_t thread_level;  // 0 single to 3 multiple
  int32_t abort_code;
  Span library;              // the first line of MPI_Get_library_version
  uint64_t initialized_ns;   // when MPI_Init returned
  uint64_t finalizing_ns;    // when MPI_Finalize was called
  uint64_t unseen_requests;  // ended, but never seen to start
  uint32_t spawned;          // 1 if MPI_Comm_spawn started this process
  uint32_t unbuffered;       // 1 if standard sends were made synchronous
  // 0 while each request is listed in an MpiPendingRecord as it is posted. Later the sampler lists
  // some, and this is 1 more than the sum of MpiThreadRecord::progress when it last did.
  uint64_t requests_listed_at;
  MpiChecks checks;
  uint32_t reserved;
};
static_assert(sizeof(MpiRecord) == 80);

enum class CallCategory : uint8_t {
  kEnvironment,  // init, finalize, abort
  kPointToPoint,
  kCompletion,  // wait, test, start, cancel, free
  kCollective,
  kOneSided,
  kIo,
  kHandle,  // makes or frees a handle
};

// One thread's use of one MPI function at one return address. Large-count and Fortran forms go by
// the name of the C function.
struct MpiSiteRecord {
  static constexpr uint16_t kKind = 101;
  static constexpr uint16_t kVersion = 1;
  Frame caller;
  Span function;
  uint32_t thread;  // index of MpiThreadRecord
  uint32_t stack;   // of the first call; kNoIndex if none could be taken
  CallCategory category;
  uint8_t nested;  // 1 if first called by a callback from inside MPI: its time is the outer call's
  std::array<uint8_t, 6> reserved;
};
static_assert(sizeof(MpiSiteRecord) == 32);

// Class 0 is no bytes, and class k is from 2^(k-1) bytes to below 2^k.
constexpr uint32_t size_class(uint64_t bytes) {
  return static_cast<uint32_t>(std::bit_width(bytes));
}

// The finished calls of one site in one size class; all of a site's records form its size
// histogram. Records with the same site and class differ in group or region, and readers add them.
struct MpiCallsRecord {
  static constexpr uint16_t kKind = 102;
  static constexpr uint16_t kVersion = 1;
  uint32_t site;
  uint32_t size_class;
  uint64_t count;
  uint64_t bytes;
  uint64_t ticks;
  uint64_t shortest_ticks;
  uint64_t longest_ticks;
  // The calls that took at most about twice the shortest: those that are unlikely to have waited.
  uint64_t quick_count;
  uint64_t quick_ticks;
  uint32_t group;   // of a collective: MpiCommunicatorRecord::group; otherwise 0
  uint32_t region;  // the innermost region of the thread, as its index plus 1; 0 outside any
};
static_assert(sizeof(MpiCallsRecord) == 72);

// A peer is a rank of MPI_COMM_WORLD, or one of these.
inline constexpr int32_t kNoPeer = -1;       // the call has none, or it is MPI_PROC_NULL
inline constexpr int32_t kAnyPeer = -2;      // MPI_ANY_SOURCE, not yet matched
inline constexpr int32_t kUnknownPeer = -3;  // in another world, or not translatable
inline constexpr int32_t kOtherPeers = -4;   // all the peers past a site's kMaxPeers
inline constexpr int32_t kAnyTag = -1;

// The totals that a fold of repeats is storing: see mpi_log.hpp. If a kill interrupts it, storing
// them again does no harm, whereas adding again would.
struct MpiFoldState {
  uint64_t folding;  // the index of the MpiRepeatRecord plus 1; 0 between folds
  uint64_t calls;
  uint64_t bytes;
  uint64_t gaps;
  uint64_t messages;
  uint64_t message_bytes;
};

// A thread that calls MPI. When it ends, a later thread takes the record over.
struct MpiThreadRecord {
  static constexpr uint16_t kKind = 103;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint32_t kMaxAwaited = 64;
  uint32_t tid;
  uint32_t current_site;  // the call it is in, or kNoIndex
  uint64_t entered_ticks;
  uint64_t left_ticks;  // when its latest call returned
  uint64_t progress;    // finished calls, other than tests and probes that found nothing
  // How many tests and probes in a row have found nothing; 0 after any other call.
  uint64_t polls;
  uint64_t polling_since_ticks;  // when the first of them began
  uint32_t last_site;            // of the latest finished call, or kNoIndex
  // The rest describes the current call; between calls, the latest.
  uint32_t communicator;   // index of MpiCommunicatorRecord, or kNoIndex
  int32_t dest;            // a peer
  int32_t tag;             // of what it sends; read only with a `dest`
  int32_t source;          // a peer; also the root of a collective that has one
  int32_t receive_tag;     // read only with a `source`, and not for a collective
  uint32_t awaited_count;  // the requests given to a wait or test, null ones too
  // Changes whenever control passes between MPI and a callback of the job's: see in_callback.
  uint32_t callback_state;
  std::array<uint64_t, kMaxAwaited> awaited;  // the first of them: see MpiOperation::request
  Span log;                                   // of MpiLogRecord: see update_from_log
  MpiFoldState fold;
};
static_assert(sizeof(MpiThreadRecord) == 648);

// Whether the thread is in a callback of the job, such as a user-defined reduction, inside MPI.
constexpr bool in_callback(const MpiThreadRecord& thread) {
  return thread.callback_state % 2 != 0;
}

// A communicator. Its members are the processes that have a record with its identity. A freed
// communicator's record stays for a while, and is then reused.
struct MpiCommunicatorRecord {
  static constexpr uint16_t kKind = 104;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint64_t kWorld = 1;
  uint64_t identity;  // the same in all members; 0 if the probe did not see how it was made
  // Collectives entered, so also the number of the one in progress. Nonblocking ones count, and so
  // do calls that make a communicator, window or file from this one.
  uint64_t collectives;
  uint32_t collective_site;  // of the latest of them, or kNoIndex
  uint32_t creation_site;    // kNoIndex for a predefined one
  uint32_t group;            // the same for communicators with the same members; never 0
  int32_t rank;
  int32_t size;
  int32_t remote_size;  // 0 unless it is an intercommunicator
  uint32_t freed;
  uint32_t reserved;
};
static_assert(sizeof(MpiCommunicatorRecord) == 48);

enum class OperationKind : uint32_t { kSend, kReceive, kCollective };

// A nonblocking operation that no wait or test has ended yet. MPI may have completed it already:
// MPI_Waitall's requests all stay until the call returns. Sends that were complete when they were
// posted, which share a handle, are left out. MPI_Isendrecv is two operations with one request. A
// receive that the job has cancelled has kUnknownPeer.
struct MpiOperation {
  uint64_t request;       // its handle; 0 for an unused slot
  uint32_t site;          // that posted or started it
  uint32_t communicator;  // index of MpiCommunicatorRecord, or kNoIndex
  int32_t peer;
  int32_t tag;     // for a collective, the low bits of its number on the communicator
  uint32_t bytes;  // at most UINT32_MAX
  OperationKind kind;
};

// The operations that one thread posted; any thread may wait for them.
struct MpiPendingRecord {
  static constexpr uint16_t kKind = 105;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint32_t kSlots = 128;
  uint64_t evicted;  // operations that lost their slot to a newer one, over the whole run
  std::array<MpiOperation, kSlots> slots;
  uint64_t by_sampler;  // 1 for the list of MpiRecord::requests_listed_at, which may be out of date
};
static_assert(sizeof(MpiPendingRecord) == 4112);

enum class ChannelKind : uint32_t {
  kSent,           // counted where the send is posted or started, once that call has returned
  kReceived,       // counted where it ends: a receive, a matching probe, a wait or a test
  kSendAwaited,    // a wait or test ended a send, which kSent has counted before
  kProbed,         // a probe found a message and left it there
  kSendCancelled,  // takes back a kSent
  kCollectiveAwaited,
};
inline constexpr size_t kChannelKinds = 6;

// One site's point-to-point traffic with one peer. A site has records for its kMaxPeers busiest
// peers of each kind, and sums the rest under kOtherPeers. If that sum is not 0, each peer's count
// is a lower bound. A receive that is leaked, or freed while active, is never counted: see
// OriginRecord.
struct MpiChannelRecord {
  static constexpr uint16_t kKind = 106;
  static constexpr uint16_t kVersion = 1;
  static constexpr uint32_t kMaxPeers = 64;
  uint32_t site;
  ChannelKind kind;
  int32_t peer;           // for a wildcard receive, the true source
  int32_t tag;            // of the latest message; recorded for kSent only
  uint32_t communicator;  // likewise
  uint32_t wildcard;      // 1 if any was received from MPI_ANY_SOURCE
  uint64_t count;
  uint64_t bytes;
  uint64_t ticks;  // of the calls; one that ends several messages counts in full for each
};
static_assert(sizeof(MpiChannelRecord) == 48);

// A gap: the code that a thread runs from the return of one MPI call to the start of its next. The
// figures are totals over all executions of the gap between these two sites.
struct MpiGapRecord {
  static constexpr uint16_t kKind = 107;
  static constexpr uint16_t kVersion = 1;
  uint32_t from_site;  // kNoIndex in the record that sums the gaps past the limit
  uint32_t to_site;
  uint64_t count;
  uint64_t ticks;
  double squared_ticks;  // the sum of the squares, for the variance
  uint64_t io_ticks;     // the part spent on files, with the formatting between transfers
  // Executions that led from one blocking collective to another on the same communicator, with no
  // file I/O and no live request of this thread.
  uint64_t back_to_back_count;
  uint64_t idle_ticks;  // the part between back-to-back tests or probes that found nothing
  uint64_t reserved;
};
static_assert(sizeof(MpiGapRecord) == 64);

// Running totals of point-to-point messages over all threads.
inline constexpr Metric kMessagesSent{100};
inline constexpr Metric kMessagesReceived{101};
inline constexpr Metric kBytesSent{102};
inline constexpr Metric kBytesReceived{103};

}  // namespace hpcdiag::format
