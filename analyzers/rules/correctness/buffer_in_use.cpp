#include <fmt/core.h>

#include <algorithm>

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/misuse/faults.hpp"
#include "analyzers/symbols/fortran_calls.hpp"
#include "libprobe/format/mpi_buffers.hpp"

namespace hpcdiag::rules::buffer_in_use {
namespace {

using format::BufferDoubt;
using format::BufferFault;
using misuse::Fault;

BufferFault kind_of(const Fault& fault) {
  return format::buffer_fault_of(fault.kind);
}

BufferDoubt doubt_of(const Fault& fault) {
  return format::buffer_doubt_of(fault.kind);
}

bool is_certain(const Fault& fault) {
  return doubt_of(fault) == BufferDoubt::kNone && kind_of(fault) != BufferFault::kRead;
}

// What the program must call before the buffer is its own again.
std::string completion_of(const misuse::Call& call) {
  const format::MpiFunction& function = call.traits();
  if (function.makes) return "MPI_Wait or a successful MPI_Test";
  if (function.category == format::CallCategory::kIo) return "the matching _end call";
  return "MPI_Win_fence, MPI_Win_flush_local, MPI_Win_unlock or MPI_Win_complete";
}

// Fortran passes a section with gaps as a copy, which it copies back and frees after the call.
bool is_temporary_copy(const Fault& fault) {
  const Location& call = fault.call.blame.site;
  const Location& other = fault.other.blame.site;
  const bool ends_copy =
      kind_of(fault) == BufferFault::kFreed || kind_of(fault) == BufferFault::kRead;
  if (!ends_copy || !is_fortran(call.path) || call.path != other.path ||
      call.function != other.function)
    return false;
  return call.line == other.line ||
         (contains(fault.call.blame.source_line, ":") && kind_of(fault) == BufferFault::kFreed &&
          !contains_any(fault.other.blame.source_line, {"deallocate", "DEALLOCATE"}));
}

struct Words {
  const char* cause;
  std::string summary;
  std::string fix;
  std::string other;  // the label of the other place
};

Words words_for_overlap(const Fault& fault) {
  const int64_t shared = fault.values[format::kSharedBufferBytes];
  const std::string bytes = shared > 0 ? plural(shared, "byte") : "memory";
  const auto verb = [&fault](size_t value) {
    return fault.values[value] != 0 ? "writes" : "reads";
  };
  if (kind_of(fault) == BufferFault::kOverlapInCall) {
    return {"overlap",
            fmt::format("the send and receive buffers of {} share {}", fault.call.function, bytes),
            fault.call.traits().category == format::CallCategory::kCollective
                ? "Use separate buffers, or pass MPI_IN_PLACE."
                : "Use separate buffers.",
            ""};
  }
  return {"overlap",
          fmt::format("{} {} {} that a pending {} {}", fault.call.function,
                      verb(format::kBufferIsWritten), bytes, fault.other.function,
                      verb(format::kOtherBufferIsWritten)),
          fmt::format("Give each operation its own buffer, or first complete the {} with {}.",
                      fault.other.function, completion_of(fault.other)),
          "the pending " + fault.other.function};
}

Words words_for(const Fault& fault) {
  const std::string& function = fault.call.function;
  const std::string until = completion_of(fault.call);
  const std::string seen = "seen in this " + fault.other.function;
  const auto buffer_was = [&function](const char* what) {
    return fmt::format("the buffer of {} {} before the operation was completed", function, what);
  };
  if (doubt_of(fault) == BufferDoubt::kBeforeCall) {
    return {
        "freed", function + " is given memory that has been freed",
        "Free the buffer after its last use, and take its address again after a realloc or resize.",
        ""};
  }
  if (is_temporary_copy(fault)) {
    return {"temporary-copy",
            fmt::format("{} was given the compiler's temporary copy of an array section, which is "
                        "gone when the call returns",
                        function),
            "Copy the section to a contiguous array that lasts until the wait, or pass its first "
            "element with a datatype from MPI_Type_vector or MPI_Type_create_subarray.",
            ""};
  }
  switch (kind_of(fault)) {
    case BufferFault::kOverlap:
    case BufferFault::kOverlapInCall:
      return words_for_overlap(fault);
    case BufferFault::kOverlapsItself:
      return {"overlaps-itself",
              fmt::format(
                  "{} writes some bytes of its buffer twice: its datatype or displacements overlap",
                  function),
              "Make each stride, extent and displacement at least as large as the block before it.",
              ""};
    case BufferFault::kChanged:
      return {
          "changed", buffer_was("changed"),
          fmt::format("Leave the buffer alone until {}, or give each operation its own.", until),
          fault.other.function.empty() ? "written here" : seen};
    case BufferFault::kWritten:
    case BufferFault::kRead: {
      const bool wrote = kind_of(fault) == BufferFault::kWritten;
      return {wrote ? "written" : "read", buffer_was(wrote ? "was written" : "was used"),
              fmt::format("Use the buffer only after {}.", until),
              !fault.other.function.empty() ? seen
              : wrote                       ? "written here"
                                            : "used here"};
    }
    case BufferFault::kFreed:
      return {"freed", buffer_was("was freed or reallocated"),
              fmt::format("Free or resize it only after {}.", until),
              fault.other.function.empty() ? "freed here" : seen};
    default:
      return {"out-of-scope", buffer_was("went out of scope"),
              fmt::format("It is a local variable of a function that has returned. Call {} before "
                          "that, or use memory that lasts longer.",
                          until),
              seen};
  }
}

const char* note_on(const Fault& fault) {
  switch (doubt_of(fault)) {
    case BufferDoubt::kAfterMessage:
      return "The rank had heard from another since the send. This is harmless only if that showed "
             "that the message had arrived.";
    case BufferDoubt::kRequestFreed:
      return "The request was freed, and the rank had received nothing since that could show that "
             "the message had arrived.";
    case BufferDoubt::kSharedHandle:
      return "MPI gave several small sends one handle. This is harmless if the program moved them "
             "between variables, and had waited for this one.";
    case BufferDoubt::kBeforeCall:
      return "This is harmless only if an allocator other than malloc has handed that address out "
             "again.";
    case BufferDoubt::kShortMessage:
      return "No message was seen to be long enough to reach the shared bytes.";
    default:
      return "This is harmless if the compiler touched that byte only with its neighbours.";
  }
}

Diagnosis describe(const Fault& fault) {
  Words words = words_for(fault);
  Finding finding;
  finding.severity =
      is_certain(fault) || is_temporary_copy(fault) ? Severity::kError : Severity::kWarning;
  if (finding.severity == Severity::kWarning) finding.notes.emplace_back(note_on(fault));
  misuse::place(finding, fault.call);
  finding.ranks = fault.ranks;
  finding.count = fault.count;
  finding.summary = std::move(words.summary);
  finding.fix = std::move(words.fix);
  finding.workaround = kOnlyAuthorsCanFix;
  finding.cost.text = "the data may be wrong, depending on the size of the message and on timing";
  const bool is_elsewhere = fault.other.blame.site != fault.call.blame.site;
  if (!words.other.empty() && !fault.other.blame.stack.empty() && is_elsewhere)
    finding.related.push_back(misuse::related(std::move(words.other), fault.other));
  finding.evidence.emplace_back("cause", words.cause);
  Diagnosis diagnosis{std::move(finding)};
  // A count that is too large takes in the variables that follow.
  diagnosis.links.push_back(explained_by("buffer-mismatch", Link::Match::kSameSite));
  if (kind_of(fault) == BufferFault::kOverlapInCall)
    diagnosis.links.push_back(explained_by("invalid-argument", Link::Match::kSameSite));
  if (diagnosis.finding.severity == Severity::kError) {
    const bool is_lost =
        kind_of(fault) == BufferFault::kFreed || kind_of(fault) == BufferFault::kOutOfScope;
    diagnosis.links.push_back(explains("mpi-error", Link::Match::kSameSite));
    diagnosis.links.push_back(
        explains("crash", is_lost ? Link::Match::kSharedRanks : Link::Match::kSameSite));
  }
  // An operation that is never completed is pending for ever.
  if (doubt_of(fault) == BufferDoubt::kAfterMessage)
    diagnosis.links.push_back(explained_by("request-leak", Link::Match::kSameSite));
  return diagnosis;
}

// One buffer is often seen in several calls, and is first read and then freed.
std::vector<Fault> one_for_each_line(const misuse::Faults& faults) {
  const auto order = [](const Fault& fault) {
    return std::tuple(!is_certain(fault), fault.other.blame.stack.empty(), kind_of(fault));
  };
  std::map<Location, Fault> lines;
  for (const Fault& fault : faults.all) {
    if (fault.check != format::MpiCheck::kBufferInUse || kind_of(fault) >= BufferFault::kUnreadable)
      continue;
    const auto [entry, is_new] = lines.try_emplace(fault.call.blame.site, fault);
    if (is_new) continue;
    Fault& known = entry->second;
    if (order(fault) == order(known)) {
      known.ranks.merge(fault.ranks);
      known.count += fault.count;
    } else if (order(fault) < order(known)) {
      known = fault;
    }
  }
  std::vector<Fault> chosen;
  for (auto& [line, fault] : lines) chosen.push_back(std::move(fault));
  return chosen;
}

RuleResult judge(const misuse::Faults& faults) {
  RuleResult result;
  for (const Fault& fault : one_for_each_line(faults)) result.diagnoses.push_back(describe(fault));
  if (!faults.verified && result.diagnoses.empty()) result.not_applicable = "it needs --verify";
  for (const Fault& fault : faults.all) {
    if (fault.check != format::MpiCheck::kBufferInUse || kind_of(fault) != BufferFault::kUnreadable)
      continue;
    result.not_evaluated =
        fmt::format("{} may not call process_vm_readv, so the contents of buffers were not checked",
                    ranks_text(fault.ranks));
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<&judge>(),
          .worst = Severity::kError,
          .summary = "A buffer was used, freed or lost while MPI still owned it",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::buffer_in_use
