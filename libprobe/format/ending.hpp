// How a process came to its end.
#pragma once

#include "libprobe/format/container.hpp"

namespace hpcdiag::format {

enum class EndingKind : uint32_t {
  kNone,
  kSignal,         // a fault, abort, or a fatal signal that the process sent to itself
  kHandledSignal,  // the same, but it went to a handler of the job's, which may have survived it
  kMpiAbort,
  kMpiError,  // MPI's fatal error handler
  kExit,      // exit or _exit, unless with status 0 outside MPI
  kPythonException,
  kFortranError,  // ERROR STOP or a runtime error
};

// What EndingRecord::text holds.
enum class EndingText : uint32_t {
  kNone,
  kLibcMessage,     // of a failed assertion, or of one of glibc's own checks
  kException,       // its message; `type` is its class, mangled in C++
  kFortranMessage,  // as the runtime printed it
  kMappedFile,      // the path of the file in which a bus error lay
  kInstruction,     // the bytes at an illegal instruction
};

// A process's first failure, and the signal that told it to stop. The record is made beforehand.
// `kind` is written before the stack and the texts, which may never follow.
struct EndingRecord {
  static constexpr uint16_t kKind = 60;
  static constexpr uint16_t kVersion = 1;
  enum Flags : uint32_t {
    kOwnSignal = 1,  // the process sent it to itself
    kStackOverflow = 2,
    kInOpenMp = 4,
    kWrite = 8,  // the faulting access
    kFileSystemFull = 16,
    kPastEndOfFile = 32,
    kAtOnce = 64,     // by _exit
    kWildJump = 128,  // the instruction itself could not be read
  };

  EndingKind kind;
  uint32_t flags;
  uint64_t time_ns;
  uint32_t tid;
  int32_t signal;
  int32_t code;    // si_code, the exit status, or MPI_Abort's code
  uint32_t stack;  // an interrupted instruction is stored plus 1, like a return address
  uint64_t address;
  uint64_t stack_bytes;   // that an overflowing thread asked for
  uint64_t stack_limit;   // `ulimit -s`; 0 if unlimited
  uint32_t mpi_site;      // the call that the thread was in, or kNoIndex
  uint32_t mpi_thread;    // index of its MpiThreadRecord, or kNoIndex
  uint64_t mpi_progress;  // MpiThreadRecord::progress then
  EndingText text_kind;
  uint32_t reserved;
  Span text;
  Span type;

  // The first stop signal. A fatal one replaces another that the job has handled.
  uint64_t stop_ns;  // 0 without one
  int32_t stop_signal;
  uint32_t stop_is_fatal;
  std::array<char, 16> stop_sender;  // the command's name; empty for the kernel, or if it is gone
  // Written by the launcher's probe, if the process was alive when the launcher signalled it.
  uint64_t signalled_by_launcher_ns;
};
static_assert(sizeof(EndingRecord) == 136);

}  // namespace hpcdiag::format
