#include <fmt/core.h>

#include <csignal>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/endings.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/first_failure.hpp"
#include "analyzers/symbols/decoding/extension.hpp"

namespace hpcdiag::rules::crash {
namespace {

using ending::Failure;
using format::EndingRecord;

// Linux maps nothing below this, so such an address is a null pointer plus an offset.
constexpr uint64_t kLowestMapping = 64 << 10;
// This many frames in a row from one function are a recursion.
constexpr size_t kLeastRecursion = 16;

constexpr const char* kBoundsChecks =
    "A build with -fsanitize=address, or gfortran's -fcheck=all, stops at the first wrong access.";
constexpr const char* kTryOtherInput =
    "Check the input, and try another number of ranks. Send this stack to the program's authors.";

struct Account {
  const char* cause;
  std::string summary;
  std::string fix;
  std::string workaround = kTryOtherInput;
  std::string note = {};
};

bool has(const Failure& failure, EndingRecord::Flags flag) {
  return (failure.record.flags & flag) != 0;
}

bool is_recursive(const Blame& blame) {
  const auto is_blamed = [&](const Location& frame) {
    return frame.function == blame.site.function && frame.path == blame.site.path;
  };
  return static_cast<size_t>(std::ranges::count_if(blame.stack, is_blamed)) >= kLeastRecursion;
}

Account stack_overflow(const Failure& failure) {
  const EndingRecord& record = failure.record;
  const bool is_openmp = has(failure, EndingRecord::kInOpenMp) ||
                         std::ranges::any_of(failure.blame.stack, [](const Location& frame) {
                           return starts_with_any(frame.library, {"libgomp", "libomp", "libiomp"});
                         });
  constexpr uint64_t kMebibyte = 1 << 20;
  const uint64_t enough = std::bit_ceil(record.stack_bytes / kMebibyte + 1) * 2;
  Account account{"stack-overflow", "", "", ""};
  std::string whose = "a thread's stack";
  if (failure.in_main_thread) {
    whose = record.stack_limit == 0
                ? "the stack"
                : fmt::format("the stack of {} (ulimit -s {})",
                              bytes_text(static_cast<double>(record.stack_limit)),
                              record.stack_limit / 1024);
    account.workaround =
        "Run `ulimit -s unlimited` before the program, in a way that reaches every node.";
  } else if (is_openmp) {
    whose = "an OpenMP thread's stack";
    account.workaround = fmt::format(
        "Set OMP_STACKSIZE={}M or more. `ulimit -s unlimited` does not enlarge these stacks.",
        enough);
  } else {
    account.workaround = fmt::format(
        "Run `ulimit -s {}` or more before the program: a thread's default stack follows that "
        "limit, but is small if it is unlimited.",
        enough * 1024);
  }
  const bool is_just_full =
      failure.in_main_thread && record.stack_bytes < record.stack_limit + kMebibyte;
  account.summary = fmt::format(
      "stack overflow (SIGSEGV): {} is {}", whose,
      is_just_full ? "full"
                   : "too small for " + bytes_text(static_cast<double>(record.stack_bytes)));
  account.fix = is_recursive(failure.blame)
                    ? fmt::format("{} calls itself: check that the recursion ends.",
                                  failure.blame.site.function)
                    : "Move large local, private and automatic arrays to the heap: malloc, "
                      "std::vector or ALLOCATABLE.";
  return account;
}

Account segmentation_fault(const Failure& failure) {
  const uint64_t address = failure.record.address;
  const char* access = has(failure, EndingRecord::kWrite) ? "write" : "read";
  if (has(failure, EndingRecord::kStackOverflow)) return stack_overflow(failure);
  if (has(failure, EndingRecord::kWildJump)) {
    return {
        "wild-jump",
        fmt::format(
            "segmentation fault (SIGSEGV): a jump to {}",
            address == 0 ? "a null address" : fmt::format("{:#x}, which is no code", address)),
        fmt::format("Check the function pointer, or look for a local array that was overrun. {}",
                    kBoundsChecks)};
  }
  // The processor does not report an address that no process could have.
  if (failure.record.code == SI_KERNEL) {
    return {"wild-address", "segmentation fault (SIGSEGV): an invalid or misaligned address",
            fmt::format("Look for a pointer that was never set, or was overwritten. {}",
                        kBoundsChecks)};
  }
  if (address < kLowestMapping) {
    return {"null-address",
            fmt::format("segmentation fault (SIGSEGV): a {} through a null pointer{}", access,
                        address == 0 ? "" : fmt::format(", at offset {}", address)),
            "Find which pointer or array of this line is null or not allocated on this rank, as "
            "after an empty partition or a failed allocation."};
  }
  return {"wild-address",
          fmt::format("segmentation fault (SIGSEGV): a {} at {:#x}, which is {}", access, address,
                      failure.record.code == SEGV_ACCERR ? "read-only or protected" : "not mapped"),
          fmt::format("Check this line's indexes, and whether its arrays were freed. {}",
                      kBoundsChecks)};
}

Account arithmetic_trap(const Failure& failure) {
  const auto trap = [](const char* what, const char* fix) {
    return Account{"floating-point-trap", fmt::format("floating-point trap (SIGFPE): {}", what),
                   fix, "Check the input for values that are zero, missing or out of range."};
  };
  switch (failure.record.code) {
    case FPE_INTDIV:
    case FPE_INTOVF:
      return {"integer-division", "integer division by zero, or with an overflow (SIGFPE)",
              "Check this line's divisor, also of a remainder: it may be a count that is 0 on this "
              "rank."};
    case FPE_FLTDIV:
      return trap("division by zero", "Guard this line's divisor, or its logarithm's argument.");
    case FPE_FLTOVF:
      return trap("overflow", "Find why this line's values grow: the solution may be diverging.");
    case FPE_FLTINV:
      return trap("invalid operation",
                  "Check this line for 0/0, the root of a negative number, or a value that was "
                  "never set.");
    case FPE_FLTUND:
    case FPE_FLTRES:
      return trap(failure.record.code == FPE_FLTUND ? "underflow" : "inexact result",
                  "This is usually harmless: trap only invalid, zero and overflow.");
    default:
      return trap("an arithmetic error", "Check this line's operands.");
  }
}

Account illegal_instruction(const Failure& failure) {
  const auto needed = decoding::needed_extension(failure.detail);
  const std::string file = failure.blame.stack.empty() ? "" : failure.blame.stack.front().library;
  if (needed && needed->mnemonic.starts_with("ud")) {
    return {"trap", "illegal instruction (SIGILL): a trap that the compiler put here",
            "Look for a function that ends without returning its value, __builtin_trap, or a "
            "check of -fsanitize. -Wall warns of the first."};
  }
  Account account{"illegal-instruction", "illegal instruction (SIGILL)",
                  fmt::format("Build {} for this host's processor: -march=native fits only the "
                              "machine that compiles.",
                              file.empty() ? "the program" : file),
                  "Run on nodes like the one that it was built on."};
  if (needed && !needed->extension.empty()) {
    account.summary += fmt::format(": {} needs {}, which the processor of {} lacks",
                                   needed->mnemonic, needed->extension, failure.host);
  } else {
    account.note = "If it was built for this processor, a wrong pointer led here instead.";
  }
  return account;
}

// Empty unless it is a bus error in a file.
std::string mapped_file(const Failure& failure) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::string file = failure.signal == SIGBUS ? failure.detail : "";
  if (file.ends_with(kDeleted)) file.resize(file.size() - kDeleted.size());
  return file;
}

Account bus_error(const Failure& failure) {
  const std::string file = mapped_file(failure);
  if (has(failure, EndingRecord::kPastEndOfFile)) {
    return {"truncated-file",
            fmt::format("bus error (SIGBUS): {} is shorter than its mapping", file),
            "Give the file its full size before it is mapped, and let nothing truncate it.",
            "Do not overwrite the job's files, program or libraries while it runs."};
  }
  if (has(failure, EndingRecord::kFileSystemFull)) {
    const bool is_shared_memory = file.starts_with("/dev/shm/");
    return {"full-file-system",
            is_shared_memory
                ? fmt::format("bus error (SIGBUS): /dev/shm is full on {}", failure.host)
                : fmt::format("bus error (SIGBUS): no space is left for {}", file),
            "Map less, or reserve the space with posix_fallocate, which can report a failure.",
            is_shared_memory ? "Remove what earlier jobs left in /dev/shm, run fewer ranks on each "
                               "node, or give a container more with --shm-size."
                             : "Free some space there, or choose another folder."};
  }
  if (failure.record.code == BUS_MCEERR_AR || failure.record.code == BUS_MCEERR_AO) {
    return {"hardware", "bus error (SIGBUS): the hardware found a memory error",
            fmt::format("Report {} to the cluster's staff.", failure.host), "Run on other nodes."};
  }
  if (!file.empty()) {
    return {"mapped-file", fmt::format("bus error (SIGBUS): a page of {} could not be had", file),
            "Check that file's size, its quota, and whether its file system failed.",
            "Do not overwrite the job's files, program or libraries while it runs."};
  }
  return {
      "wild-address", "bus error (SIGBUS): an invalid or misaligned address",
      fmt::format("Look for a pointer that was never set, or was overwritten. {}", kBoundsChecks)};
}

Account account_of(const Failure& failure) {
  const std::string name = ending::signal_name(failure.signal);
  if (failure.signal == SIGPIPE) {
    return {"broken-pipe", "wrote to a pipe or socket that nobody reads any more (SIGPIPE)",
            "Find why the reader ended.", "Send the output to a file."};
  }
  if (failure.signal == SIGXFSZ) {
    return {"file-size-limit", "wrote past the limit on a file's size (SIGXFSZ)",
            "Write smaller files.", "Raise `ulimit -f`."};
  }
  if (has(failure, EndingRecord::kOwnSignal))
    return {"raised", fmt::format("raised {} itself", name), "See the job's own messages."};
  if (failure.record.code <= 0) {
    return {"sent", fmt::format("ended by {}, which another process sent", name),
            "Find the sender: a user, a watchdog or the launcher. The stack shows only where the "
            "rank was.",
            "See the launcher's and the scheduler's messages."};
  }
  if (failure.signal == SIGSEGV) return segmentation_fault(failure);
  if (failure.signal == SIGFPE) return arithmetic_trap(failure);
  if (failure.signal == SIGILL) return illegal_instruction(failure);
  if (failure.signal == SIGBUS) return bus_error(failure);
  return {"signal", "ended by " + name, "See the job's own messages."};
}

bool is_in_librarys_thread(const Failure& failure) {
  return failure.blame.in_middleware && !failure.in_main_thread &&
         contains_any(failure.blame.site.library, {"blas", "blis", "mkl", "lapack", "fftw"});
}

// A library that crashes was nearly always given something wrong, or met a damaged heap.
void blame_call(const Failure& failure, Account& account) {
  if (!is_one_of(account.cause, {"null-address", "wild-address"})) return;
  if (!failure.mpi_call.empty()) {
    account.summary += ", inside " + failure.mpi_call;
    account.fix = fmt::format(
        "Check the buffers, counts and handles that this line gives to {}, and the buffers of "
        "pending requests. `hpcdiag run --verify` checks many of them.",
        failure.mpi_call);
  } else if (contains_any(failure.raised_by, {"malloc", "calloc", "realloc", "operator new"}) ||
             is_one_of(failure.raised_by, {"free", "cfree", "__libc_free"})) {
    account.summary += ", inside " + failure.raised_by;
    account.fix =
        fmt::format("An earlier overrun or a wrong free damaged the heap. {}", kBoundsChecks);
  } else if (is_in_librarys_thread(failure)) {
    account.summary += ", in a thread of " + failure.blame.site.library;
    account.fix =
        "Check the arrays and sizes that this rank gives to that library. With one thread, as by "
        "OMP_NUM_THREADS=1 or OPENBLAS_NUM_THREADS=1, the report shows the line that calls it.";
  } else if (blamed_depth(failure.blame) > 0 && !failure.blame.in_middleware) {
    const std::string& callee = failure.raised_by.empty() || failure.raised_by.starts_with("__")
                                    ? failure.blame.stack.front().library
                                    : failure.raised_by;
    if (callee.empty()) return;
    account.summary += ", inside " + callee;
    account.fix = fmt::format("Check the arrays and sizes that this line gives to {}. {}", callee,
                              kBoundsChecks);
  }
}

// Launchers exit with the signal's number, or as a shell would.
bool status_shows(const RunSummary& run, int signal) {
  return run.exit_status == signal || run.exit_status == 128 + signal;
}

Account vanished(const Failure& failure, const RunSummary& run) {
  Account account{
      "killed", "died without a last word, as after SIGKILL",
      "See the messages of the launcher and the scheduler, and `dmesg` on that host: SIGKILL comes "
      "from the kernel when memory runs out, from a scheduler, or from a user.",
      "Run it again: if it dies at the same point, ask for more memory."};
  if (status_shows(run, SIGSEGV)) {
    account = {"unseen-fault", "died without a last word, of SIGSEGV by the job's exit status",
               "No handler could take that signal: the thread had it blocked, or its stack "
               "overflowed. A core file shows where.",
               "Raise `ulimit -s` and OMP_STACKSIZE."};
  } else if (run.exit_status.value_or(0) != 0 && !status_shows(run, SIGKILL)) {
    account.summary = "ended without a last word";
    account.fix =
        "See the last messages of the job and its launcher. A sanitizer exits in this way after "
        "its report, and so does a process that is killed.";
    account.workaround = account.fix;
  }
  if (failure.alike.size() > 1)
    account.note = "They ended within moments of each other, so the first is not known.";
  return account;
}

RuleResult judge(const ending::Endings& endings, const RunSummary& run) {
  if (!endings.first) return without_failure(endings, run);
  const Failure& failure = *endings.first;
  const bool is_crash = failure.cause == ending::Cause::kCrash;
  if (!is_crash && failure.cause != ending::Cause::kVanished) return {};

  Account account = is_crash ? account_of(failure) : vanished(failure, run);
  blame_call(failure, account);
  Finding finding;
  const bool is_seen = failure.record.kind == format::EndingKind::kSignal;
  finding.severity = is_seen ? Severity::kError : Severity::kWarning;
  finding.summary = account.summary;
  finding.fix = account.fix;
  finding.workaround = account.workaround;
  ending::describe_failure(endings, finding);
  if (!account.note.empty()) finding.notes.push_back(account.note);
  if (is_crash && !is_seen) {
    finding.notes.emplace_back(
        "The job's own handler, such as a sanitizer's, took the signal, and the rank was not seen "
        "to go on.");
  }
  finding.evidence.emplace_back("cause", account.cause);
  if (is_crash) finding.evidence.emplace_back("signal", ending::signal_name(failure.signal));
  if (is_crash && failure.record.code > 0)
    finding.evidence.emplace_back("address", fmt::format("{:#x}", failure.record.address));
  if (const std::string file = mapped_file(failure); !file.empty())
    finding.evidence.emplace_back(kBlamedFile, file);
  return {{{std::move(finding), is_crash ? "signal" : "killed", consequences_of(endings)}}};
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "A rank died of a signal, such as a segmentation fault"};
}

}  // namespace hpcdiag::rules::crash
