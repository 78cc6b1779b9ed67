// Decides whether the job failed for lack of memory. In rules/shared, memory_kills.hpp judges a
// SIGKILL, and memory_shortage.hpp words the rest.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "analyzers/capture/job.hpp"
#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/matching.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/memory_kills.hpp"
#include "analyzers/rules/shared/memory_shortage.hpp"
#include "analyzers/studies/ending/endings.hpp"
#include "analyzers/studies/heap/rising_memory.hpp"

namespace hpcdiag::rules::out_of_memory {
namespace {

using ending::Cause;
using ending::Endings;

// A rank that ends at once after a failed allocation did not survive it. One that ends soon after
// may first have told the others, or have used the null pointer only then.
constexpr uint64_t kAtOnceNs = 2'000'000'000;
constexpr uint64_t kMostCallsSoonAfter = 8;
// No address space is this large.
constexpr uint64_t kAbsurdBytes = uint64_t{1} << 47;
// An allocator asks the kernel for more than it was asked for: glibc for 128 MiB on a thread.
constexpr uint64_t kAllocatorSlackBytes = 129 << 20;
std::string size(uint64_t bytes) {
  return bytes_text(static_cast<double>(bytes));
}

// In the words of C++, Python, gfortran, Intel's Fortran, libc and CUDA.
bool tells_of_no_memory(const ending::Failure& first) {
  return contains_any(first.exception + first.message,
                      {"bad_alloc", "MemoryError", "exceed memory limit", "Error allocating",
                       "insufficient virtual memory", "Cannot allocate memory", "out of memory"});
}

// A null block, or MAP_FAILED, is used at an offset within the size that was asked for.
bool may_have_used_null(const ending::Failure& crash, const FailedAllocation& failure) {
  constexpr uint64_t kMarginBytes = 1 << 16;
  const uint64_t offset = crash.record.address + kMarginBytes;
  return crash.signal == SIGSEGV &&
         (offset <= 2 * kMarginBytes || offset - 2 * kMarginBytes < failure.bytes);
}

Certainty ended_by(const FailedAllocation& failure, int number, const LastRank& rank,
                   const Endings& endings) {
  const uint64_t lived_ns = rank.last_ns - std::min(rank.last_ns, failure.time_ns);
  const bool soon = lived_ns <= kSoonNs && failure.mpi_calls_after <= kMostCallsSoonAfter;
  uint64_t calls_to_end = 0;
  if (failed_first(endings, number)) {
    const ending::Failure& first = *endings.first;
    if (first.cause == Cause::kVanished) return Certainty::kNo;
    if (tells_of_no_memory(first) && (soon || !failure.recovered)) return Certainty::kSure;
    if (first.cause == Cause::kCrash && !may_have_used_null(first, failure)) return Certainty::kNo;
    // The program may have turned the failure into an exception of its own, or have survived it.
    if (first.is_uncaught && !contains_any(first.message, {"alloc", "Alloc", "memory", "Memory"})) {
      return Certainty::kNo;
    }
  } else if (endings.first) {
    // It may have told the others, of which one then ended the job.
    const bool told = soon && failure.mpi_calls_after > 0 && !failure.recovered &&
                      !failure.went_on && endings.first->cause != Cause::kCrash &&
                      endings.first->cause != Cause::kVanished &&
                      endings.first->cause != Cause::kMpiError;
    return told ? Certainty::kProbably : Certainty::kNo;
  } else if (endings.stop || rank.exit_status <= 0) {
    return Certainty::kNo;
  } else {
    calls_to_end = 1;  // MPI_Finalize
  }
  if (failure.recovered || !soon) return Certainty::kNo;
  const bool at_once = lived_ns <= kAtOnceNs && failure.mpi_calls_after <= calls_to_end;
  if (failure.went_on) return at_once ? Certainty::kProbably : Certainty::kNo;
  return at_once ? Certainty::kSure : Certainty::kProbably;
}

// A cgroup never makes an allocation fail: it kills when the memory is used.
std::pair<std::optional<MemoryLimit>, uint64_t> refusing_limit(const FailedAllocation& failure,
                                                               const LastRank& rank) {
  if (failure.on_device) return {MemoryLimit::kDevice, rank.device ? rank.device->memory_bytes : 0};
  if (failure.bytes > rank.limits.node_bytes) return {MemoryLimit::kNode, rank.limits.node_bytes};
  const format::Ulimits& own = failure.ulimits;
  for (const uint64_t asked : {failure.bytes, failure.bytes + kAllocatorSlackBytes}) {
    if (own.address_space != 0 && own.address_space_used + asked > own.address_space) {
      return {MemoryLimit::kAddressSpace, own.address_space};
    }
    if (own.data != 0 && own.data_used + asked > own.data) return {MemoryLimit::kData, own.data};
  }
  if (failure.strict_overcommit) return {MemoryLimit::kOvercommit, 0};
  return {};
}

bool is_absurd(const Shortage& shortage) {
  return shortage.failure != nullptr && shortage.failure->bytes >= kAbsurdBytes;
}

std::string summary_of(const Shortage& shortage) {
  const FailedAllocation& failure = *shortage.failure;
  if (static_cast<int64_t>(failure.bytes) < 0) {
    return fmt::format("{} was asked for a negative size, -{} bytes", failure.function,
                       count_text(-failure.bytes));
  }
  if (is_absurd(shortage)) {
    return fmt::format("{} was asked for {} bytes, which no machine has", failure.function,
                       count_text(failure.bytes));
  }
  const std::string failed = fmt::format("{} could not allocate {}", failure.function,
                                         failure.bytes == 0 ? "its memory" : size(failure.bytes));
  if (!shortage.limit) return failed;
  const bool too_large = shortage.limit_bytes != 0 && failure.bytes > shortage.limit_bytes;
  return fmt::format("{}{} {}", failed, too_large ? ", more than" : " within",
                     limit_text(*shortage.limit, shortage.limit_bytes));
}

Case failed_allocation(const LastMemory& memory, const Endings& endings) {
  Case found;
  for (const auto& [number, rank] : memory.ranks) {
    for (const FailedAllocation& failure : rank.failures) {
      Certainty certainty = ended_by(failure, number, rank, endings);
      // If a script's last exception was not recorded, any would give the same exit status.
      if (!endings.first && failure.line &&
          memory.lines.at(*failure.line).blame.site.path.ends_with(".py")) {
        certainty = std::min(certainty, Certainty::kProbably);
      }
      if (certainty == Certainty::kNo || certainty < found.certainty) continue;
      if (certainty > found.certainty || (endings.first && endings.first->rank == number &&
                                          failure.line != found.shortage.failure->line))
        found = {certainty, {number, failure.time_ns, &failure}, {}, ""};
      if (failure.line != found.shortage.failure->line) continue;
      found.ranks.add(number);
      if (endings.first && endings.first->rank == number)
        found.shortage = {number, failure.time_ns, &failure};
    }
  }
  if (found.certainty == Certainty::kNo) return found;
  Shortage& shortage = found.shortage;
  const auto [limit, bytes] = refusing_limit(*shortage.failure, memory.ranks.at(shortage.rank));
  set_limit(shortage, memory, limit, bytes);
  found.summary = summary_of(shortage);
  if (found.certainty == Certainty::kProbably) {
    found.summary = "the job probably failed because " + found.summary;
  }
  return found;
}

// The program's own allocator failed, and only its last words tell of it.
Case unseen_allocation(const LastMemory& memory, const ending::Failure& first) {
  const auto rank = memory.ranks.find(first.rank);
  if (rank == memory.ranks.end() || !tells_of_no_memory(first)) return {};
  Case found{Certainty::kProbably,
             {first.rank, rank->second.last_ns},
             first.alike,
             "the job probably ran out of memory, as its last message says",
             "No allocation was seen to fail, so its size is unknown."};
  const format::Ulimits& own = rank->second.limits.ulimits;
  if (own.address_space != 0) {
    set_limit(found.shortage, memory, MemoryLimit::kAddressSpace, own.address_space);
    found.summary += ", under " + limit_text(MemoryLimit::kAddressSpace, own.address_space);
  } else {
    set_limit(found.shortage, memory, {}, 0);
  }
  return found;
}

bool grew_steadily(const Memory* memory, int rank) {
  const auto has_rank = [rank](const GrowthOnRanks& it) { return it.ranks.contains(rank); };
  return memory != nullptr &&
         (std::ranges::any_of(memory->rising.lines,
                              [&](const auto& it) { return has_rank(it.second.growth); }) ||
          std::ranges::any_of(memory->rising.without_line,
                              [&](const auto& it) { return has_rank(it.second); }));
}

// The account of the failure, where memory shows another rank to have been the first.
Endings as_found(const Case& found, const LastMemory& memory, Endings endings) {
  const int number = found.shortage.rank;
  if (endings.first) endings.victims.merge(endings.first->alike);
  if (!endings.first || endings.first->rank != number) {
    ending::Failure first;
    first.rank = number;
    first.host = memory.ranks.at(number).host;
    first.after_s = memory.ranks.at(number).age_s;
    if (endings.first) first.is_certain = endings.first->is_certain;
    endings.first = std::move(first);
  }
  endings.first->is_certain |= found.certainty == Certainty::kSure;
  endings.first->alike = found.ranks;
  endings.victims = ending::without(endings.victims, found.ranks);
  return endings;
}

Finding finding_of(const Case& found, const LastMemory& memory, Endings endings, bool grew) {
  const Shortage& shortage = found.shortage;
  const FailedAllocation* failure = shortage.failure;
  if (failure != nullptr && failure->line) {
    endings.first->blame = memory.lines.at(*failure->line).blame;
  } else if (found.cause == kKilled) {
    const Allocation* line = main_line(shortage, memory);
    endings.first->blame = line != nullptr ? line->blame : Blame{};
  }
  Finding finding;
  describe_failure(endings, finding);
  finding.severity = found.certainty == Certainty::kSure ? Severity::kError : Severity::kWarning;
  finding.summary = found.summary;
  finding.evidence.emplace_back("cause",
                                is_absurd(shortage) ? "absurd-size" : std::string(found.cause));
  if (failure != nullptr) finding.evidence.emplace_back("requested_bytes", failure->bytes);
  if (is_absurd(shortage)) {
    finding.fix =
        "More memory will not help. Check the count on this line: it is negative, was never set, "
        "or "
        "overflowed a 32-bit integer.";
    finding.workaround = std::string("Check the sizes in the input. ") + kOnlyAuthorsCanFix;
    return finding;
  }
  std::vector<std::string> on_victims = std::exchange(finding.notes, {});
  describe_holders(shortage, memory, finding);
  if (!found.note.empty()) finding.notes.push_back(found.note);
  finding.notes.insert(finding.notes.end(), on_victims.begin(), on_victims.end());
  advise(shortage, memory, grew, finding);
  return finding;
}

RuleResult judge(const LastMemory& memory, const Endings& endings, const Job& job,
                 const Memory* growth) {
  Case found = failed_allocation(memory, endings);
  if (found.certainty == Certainty::kNo && endings.first) {
    const ending::Failure& first = *endings.first;
    found = first.cause == Cause::kVanished ? killed(memory, endings, job.memory_kills)
                                            : unseen_allocation(memory, first);
    if (found.certainty == Certainty::kNo) found = neighbour_killed(memory, first);
  }
  if (found.certainty == Certainty::kNo) return {};
  Diagnosis diagnosis{finding_of(found, memory, as_found(found, memory, endings),
                                 grew_steadily(growth, found.shortage.rank))};
  diagnosis.links = {explains("crash", Link::Match::kAnyRanks),
                     explains("aborted", Link::Match::kAnyRanks), explains("memory-growth"),
                     explains("stuck-rank"), explains("missing-finalize", Link::Match::kAnyRanks)};
  return {{std::move(diagnosis)}};
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "The job failed for lack of memory",
          .evidence = {format::Evidence::kMemory}};
}

}  // namespace hpcdiag::rules::out_of_memory
