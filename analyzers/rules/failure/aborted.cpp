#include <fmt/core.h>

#include <csignal>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/first_failure.hpp"
#include "analyzers/studies/ending/script_exits.hpp"
#include "analyzers/studies/hangs/causes.hpp"
#include "analyzers/studies/hangs/deadlocks.hpp"

namespace hpcdiag::rules::aborted {
namespace {

using ending::Cause;
using ending::Failure;
using format::EndingKind;
using format::EndingText;

constexpr const char* kSeeMessages =
    "Find the condition that leads to this line: the job's own last messages may name it.";
constexpr const char* kMendException = "Mend the exception's cause.";
constexpr const char* kCheckInput =
    "Check the input against the job's messages. If it is right, send this stack to the program's "
    "authors.";

struct Account {
  const char* cause;
  std::string summary;
  std::string fix = kSeeMessages;
  std::string message = {};
};

// What follows the first `marker`; all of the text if it has none.
std::string after(const std::string& text, std::string_view marker) {
  const size_t at = text.find(marker);
  return at == std::string::npos ? text : text.substr(at + marker.size());
}

std::string while_handling(const Failure& failure) {
  return failure.exception.empty() ? "" : " while handling " + failure.exception;
}

Account libc_abort(const Failure& failure) {
  const std::string& message = failure.message;
  if (contains(failure.raised_by, "assert") || contains(message, ": Assertion `")) {
    std::string condition = after(message, "Assertion `");
    condition.resize(std::min(condition.rfind("' failed"), condition.size()));
    return {"assertion", "assertion failed", "Find why this condition is false on this rank.",
            condition};
  }
  if (contains_any(message, {"stack smashing", "overflow detected"})) {
    return {"overrun", "glibc found an array overrun",
            "Check the sizes of what this function writes to its arrays. A build with "
            "-fsanitize=address stops at the wrong write.",
            message};
  }
  if (!contains_any(message, {"free", "alloc", "corrupt", "chunk"}))
    return {"abort", "glibc aborted", kSeeMessages, message};
  return {"corrupt-heap", "glibc found the heap damaged",
          "Look for a block that is freed twice, or an earlier write past a block's end. A build "
          "with -fsanitize=address, or gfortran's -fcheck=all, stops there.",
          message};
}

Account fortran_error(const Failure& failure) {
  if (failure.record.kind == EndingKind::kExit) {
    return {"error-stop", fmt::format("ERROR STOP with status {}", failure.record.code)};
  }
  if (failure.message.starts_with("ERROR STOP"))
    return {"error-stop", "ERROR STOP", kSeeMessages, after(failure.message + ' ', "ERROR STOP ")};
  return {"runtime-error", "Fortran runtime error",
          "Mend what the message names. An I/O or ALLOCATE statement can report its error instead, "
          "with IOSTAT= or STAT=.",
          after(failure.message, "Fortran runtime error: ")};
}

Account early_exit(const Failure& failure, const ending::Endings& endings) {
  const int status = failure.record.code;
  if (!failure.exception.empty()) {
    return {"exit", fmt::format("called os._exit({}){}", status, while_handling(failure)),
            kMendException, failure.message};
  }
  std::string how = fmt::format("called exit({})", status);
  if ((failure.record.flags & format::EndingRecord::kAtOnce) != 0) {
    how = fmt::format("called _exit({})", status);
  } else if (failure.raised_by.starts_with("_gfortran_stop")) {
    how = status == 0 ? "ran into STOP" : fmt::format("ran into STOP {}", status);
  } else if (failure.blame.stack.empty()) {
    how = fmt::format("returned {} from the main program", status);
  }
  return {
      "exit",
      how + (endings.victims.empty() ? " without MPI_Finalize" : " while other ranks went on"),
      "After an error that only some ranks see, print it and call MPI_Abort. Otherwise let every "
      "rank reach MPI_Finalize.",
      after(failure.message, "STOP ")};
}

Account account_of(const Failure& failure, const ending::Endings& endings) {
  const format::EndingRecord& record = failure.record;
  if (failure.cause == Cause::kExit) return early_exit(failure, endings);
  if (failure.cause == Cause::kMpiAbort) {
    return {"mpi-abort",
            fmt::format("called MPI_Abort with code {}{}", record.code, while_handling(failure)),
            failure.exception.empty() ? kSeeMessages : kMendException, failure.message};
  }
  if (record.kind == EndingKind::kFortranError || record.kind == EndingKind::kExit)
    return fortran_error(failure);
  if (record.text_kind == EndingText::kLibcMessage) return libc_abort(failure);
  if (failure.is_uncaught) {
    Account account{"exception",
                    failure.exception.empty() ? "std::terminate was called"
                                              : "uncaught exception " + failure.exception,
                    kMendException, failure.message};
    if (record.kind == EndingKind::kPythonException && endings.victims_waited) {
      account.fix =
          "Mend its cause. Started as `python -m mpi4py SCRIPT`, the job ends at an exception "
          "instead of hanging in MPI_Finalize.";
    }
    return account;
  }
  if (record.signal != SIGABRT)
    return {"abort", fmt::format("sent {} to itself", ending::signal_name(record.signal))};
  return {"abort", "called abort" + while_handling(failure), kSeeMessages, failure.message};
}

// A proven deadlock waits for some of `ranks`, because they went to MPI_Finalize.
bool are_awaited(const RankSet& ranks, const hangs::Snapshot& snapshot) {
  return std::ranges::any_of(hangs::find_deadlocks(snapshot), [&](const Finding& deadlock) {
    const auto cause =
        std::ranges::find(deadlock.evidence, "cause", &Value::Object::value_type::first);
    return deadlock.severity == Severity::kError &&
           std::get<std::string>(cause->second.data) == hangs::kEarlyFinalize.name &&
           ending::without(ranks, deadlock.ranks).size() < ranks.size();
  });
}

Diagnosis script_exit(const ending::ScriptExits& exits, ending::Endings endings) {
  endings.first = exits.lowest;
  endings.first->alike = exits.ranks;
  endings.victims = ending::without(endings.victims, exits.ranks);
  endings.victims_waited = true;
  Finding finding;
  finding.severity = Severity::kError;
  finding.summary = "called sys.exit while other ranks went on";
  finding.fix =
      "mpi4py then waits in MPI_Finalize for ranks that wait for this one. After an error that "
      "only "
      "some ranks see, call MPI.COMM_WORLD.Abort. Otherwise let every rank make the same calls.";
  finding.workaround =
      "Read this rank's last messages. Started as `python -m mpi4py SCRIPT`, the job ends at a "
      "sys.exit with an error instead of hanging.";
  ending::describe_failure(endings, finding);
  if (finding.site)
    finding.notes.emplace_back("This is its last MPI call: sys.exit came after it.");
  finding.evidence.emplace_back("cause", "exit");
  std::vector<Link> links = consequences_of(endings);
  links.push_back(explains("collective-mismatch"));
  return {std::move(finding), "", std::move(links)};
}

// A main program that returned 0, while no rank had gone on to another call, only lacks its
// MPI_Finalize: the launcher ended the slower ranks.
bool ran_to_its_end(const Failure& failure, const hangs::Snapshot& snapshot) {
  if (failure.cause != Cause::kExit || failure.record.code != 0 || !failure.blame.stack.empty())
    return false;
  // In a loop, the same line may be the next pass.
  const auto is_beyond = [&](const hangs::Wait& wait) {
    return std::ranges::find(failure.last_calls, wait.call->blame.site, &RecentCall::site) ==
               failure.last_calls.end() ||
           wait.earlier_calls > 0;
  };
  for (const auto& [step, world] : snapshot.worlds()) {
    if (!world.finalized.empty()) return false;
    for (const auto& [number, rank] : world.ranks) {
      if (std::ranges::any_of(rank.waits, is_beyond)) return false;
    }
  }
  return true;
}

RuleResult judge(const ending::Endings& endings, const RunSummary& run,
                 const ending::ScriptExits& exits, const hangs::Snapshot& snapshot) {
  if (!endings.first && exits.lowest && are_awaited(exits.ranks, snapshot))
    return {{script_exit(exits, endings)}};
  if (!endings.first) return without_failure(endings, run);
  const Failure& failure = *endings.first;
  if (failure.cause != Cause::kAbort && failure.cause != Cause::kMpiAbort &&
      failure.cause != Cause::kExit) {
    return {};
  }
  Account account = account_of(failure, endings);
  if (account.message.ends_with(' ')) account.message.pop_back();
  Finding finding;
  finding.severity = Severity::kError;
  finding.summary = account.summary;
  finding.fix = account.fix;
  finding.workaround = kCheckInput;
  ending::quote_message(account.message, finding);
  ending::describe_failure(endings, finding);
  finding.evidence.emplace_back("cause", account.cause);
  if (!failure.exception.empty()) finding.evidence.emplace_back("exception", failure.exception);
  if (failure.signal == 0 && failure.record.kind != EndingKind::kPythonException &&
      failure.record.kind != EndingKind::kFortranError) {
    finding.evidence.emplace_back("code", failure.record.code);
  }
  if (ran_to_its_end(failure, snapshot))
    return {{{std::move(finding), "", {explained_by("missing-finalize", Link::Match::kAnyRanks)}}}};
  return {{{std::move(finding), "", consequences_of(endings)}}};
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "A rank ended the job: an abort, an uncaught exception or an early exit"};
}

}  // namespace hpcdiag::rules::aborted
