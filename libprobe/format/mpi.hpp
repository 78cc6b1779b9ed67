// What a process did with MPI.
#pragma once

#include <bit>

#include "libprobe/format/code.hpp"

namespace hpcdiag::format {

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

struct MpiRecord {
  static constexpr uint16_t kKind = 100;
  static constexpr uint16_t kVersion = 1;
  MpiState state;
  MpiAbi abi;
  int32_t world_rank;    // -1 until MPI_Init returns, and with sessions alone
  int32_t world_size;    // likewise
  int32_t thread_level;  // 0 single to 3 multiple
  int32_t abort_code;
  Span library;              // the first line of MPI_Get_library_version
  uint64_t initialized_ns;   // when MPI_Init returned
  uint64_t finalizing_ns;    // when MPI_Finalize was called
  uint64_t unseen_requests;  // ended, but never seen to start
  uint32_t spawned;          // 1 if MPI_Comm_spawn started this process
  uint32_t reserved;
};
static_assert(sizeof(MpiRecord) == 64);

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

// A site's finished calls of one size class: together, its size histogram. Readers add up records
// that have the same site and class.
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
  std::array<uint64_t, 2> reserved;
};
static_assert(sizeof(MpiCallsRecord) == 64);

// A thread that calls MPI. When it ends, a later thread takes the record over.
struct MpiThreadRecord {
  static constexpr uint16_t kKind = 103;
  static constexpr uint16_t kVersion = 1;
  uint32_t tid;
  uint32_t current_site;  // the call it is in, or kNoIndex
  uint64_t entered_ticks;
  std::array<uint64_t, 6> reserved;
};
static_assert(sizeof(MpiThreadRecord) == 64);

}  // namespace hpcdiag::format
