// The words for epochs and conflicts are in studies/misuse/window_findings.cpp.
#include <fmt/core.h>

#include <bit>

#include "analyzers/framework/rule.hpp"
#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/misuse/window_findings.hpp"

namespace hpcdiag::rules::rma_misuse {
namespace {

using format::WindowFault;
using misuse::call_text;
using misuse::Fault;
using misuse::window_finding;

constexpr const char* kOtherMemory = "it can read or overwrite any other data of the target";

WindowFault kind_of(const Fault& fault) {
  return static_cast<WindowFault>(fault.kind);
}

Finding overrun_finding(const misuse::Overrun& overrun) {
  const misuse::Window::Memory& target = *overrun.target;
  const misuse::Window::Reach& access = *overrun.access;
  Finding finding = window_finding(*access.call, overrun.ranks, "outside-window");
  const std::string call = call_text(*access.call, target.rank);
  if (target.is_dynamic()) {
    finding.summary =
        fmt::format("{} at address {:#x} is not within memory that was attached to its window",
                    call, static_cast<uint64_t>(access.displacement));
    finding.fix =
        "In a dynamic window the displacement is an address in the target: have the target attach "
        "all of the memory, and send you what MPI_Get_address gives.";
  } else {
    const auto distance = overrun.byte < 0 ? -static_cast<uint64_t>(overrun.byte)
                                           : static_cast<uint64_t>(overrun.byte) - target.bytes;
    finding.summary = fmt::format("{} at displacement {} {} {} {} that rank's window of {}", call,
                                  access.displacement, overrun.byte < 0 ? "starts" : "ends",
                                  plural(distance, "byte"), overrun.byte < 0 ? "before" : "past",
                                  plural(target.bytes, "byte"));
    finding.fix = fmt::format(
        "Check the displacement, which that rank counts in units of {}, and the count. A window's "
        "size is given in bytes.",
        plural(target.displacement_unit, "byte"));
    finding.evidence.emplace_back("window_bytes", target.bytes);
    finding.evidence.emplace_back("byte", overrun.byte);
  }
  finding.evidence.emplace_back("target", target.rank);
  finding.related.push_back(
      misuse::related(fmt::format("rank {} made its window here", target.rank), *target.made_by));
  finding.cost.text = kOtherMemory;
  return finding;
}

Finding negative_finding(const Fault& fault) {
  Finding finding = window_finding(fault.call, fault.ranks, "outside-window");
  finding.count = fault.count;
  finding.summary = fmt::format("{} has the negative displacement {}",
                                call_text(fault.call, fault.values[0]), fault.values[1]);
  finding.cost.text = kOtherMemory;
  finding.fix =
      "Displacements count from 0. Compute them in MPI_Aint, or in Fortran in "
      "integer(kind=MPI_ADDRESS_KIND).";
  return finding;
}

std::string data_text(int64_t bytes, int64_t only_run) {
  format::MpiSignatureRecord signature{};
  signature.run_count = 1;
  signature.runs[0] = std::bit_cast<format::TypeRun>(only_run);
  return misuse::data_text(only_run == 0 ? nullptr : &signature, bytes);
}

Finding datatype_finding(const Fault& fault) {
  const auto& values = fault.values;
  const bool differ = kind_of(fault) == WindowFault::kTypesDiffer;
  Finding finding = window_finding(fault.call, fault.ranks, "datatypes");
  finding.summary = fmt::format("{} has {} at the origin and {} at the target{}",
                                call_text(fault.call, values[0]), data_text(values[1], values[2]),
                                data_text(values[3], values[4]),
                                !differ                            ? ", so the data does not fit"
                                : values[2] == 0 || values[4] == 0 ? ", of different datatypes"
                                                                   : "");
  finding.cost.text = differ ? "MPI copies the bits and converts nothing, so the values are wrong"
                             : "the rest is lost, or overwrites what lies behind";
  finding.fix = "Give both sides the same sequence of basic datatypes, and as many of them.";
  return finding;
}

// `exposure` is a later synchronization that let other ranks at the memory, or null.
Finding memory_finding(const Fault& fault, const Fault* exposure) {
  const bool is_mpis = kind_of(fault) == WindowFault::kFreedMpisMemory;
  const bool is_stack = kind_of(fault) == WindowFault::kMemoryOutOfScope;
  const bool has_free_line = !is_stack && !fault.other.blame.stack.empty();
  misuse::Call blamed = has_free_line ? fault.other : fault.call;
  blamed.function = fault.call.function;
  blamed.in_library = fault.call.in_library;
  Finding finding = window_finding(blamed, fault.ranks, "memory-freed",
                                   is_mpis || exposure ? Severity::kError : Severity::kWarning);
  if (has_free_line)
    finding.related.push_back(misuse::related("the window was made here", fault.call));
  if (is_mpis) {
    finding.summary =
        fmt::format("the memory that {} allocated was freed by the program", fault.call.function);
    finding.cost.text = "this can corrupt the heap";
    finding.fix = "Remove this. MPI_Win_free releases that memory.";
    return finding;
  }
  const misuse::Call* later = exposure ? &exposure->call : (is_stack ? &fault.other : nullptr);
  finding.summary =
      fmt::format("{} before {}",
                  is_stack ? "a window's memory is a local variable, whose function returned"
                           : "a window's memory was freed",
                  exposure ? fmt::format("an {} on that window", later->function) : "MPI_Win_free");
  if (later != nullptr)
    finding.related.push_back(
        misuse::related(fmt::format("the later {}", later->function), *later));
  finding.cost.text = "another rank's access would read or overwrite whatever is there by then";
  finding.fix = is_stack ? "Free the window before the function returns, or use MPI_Win_allocate."
                         : "Free the memory after MPI_Win_free, which waits for the other ranks.";
  return finding;
}

Finding gap_note(misuse::Gap::Kind kind, const misuse::Gap& gap) {
  Finding finding = window_finding(gap.example, gap.ranks, "not-checked", Severity::kNote);
  switch (kind) {
    case misuse::Gap::Kind::kBounds:
      finding.summary = fmt::format(
          "the bounds of some windows were not checked, since {} made so many of different sizes",
          gap.example.function);
      break;
    case misuse::Gap::Kind::kAttachments:
      finding.summary =
          "the bounds of a dynamic window were not checked, since so many regions were attached";
      break;
    case misuse::Gap::Kind::kConflicts:
      finding.summary =
          "some accesses were not checked for conflicts, since there were too many or their "
          "datatypes were too intricate";
  }
  finding.fix = "To have them checked, run a shorter or smaller case.";
  finding.workaround = "Run a shorter or smaller case.";
  return finding;
}

const Fault* exposure_after(const Fault& loss, const misuse::Faults& faults) {
  const auto found = std::ranges::find_if(faults.all, [&](const Fault& each) {
    return each.check == loss.check && kind_of(each) == WindowFault::kExposedWithoutMemory &&
           each.values[1] == loss.values[1] && each.ranks.overlaps(loss.ranks);
  });
  return found == faults.all.end() ? nullptr : &*found;
}

std::optional<Finding> own_finding(const Fault& fault, const misuse::Faults& faults,
                                   const misuse::Windows& windows) {
  switch (kind_of(fault)) {
    case WindowFault::kNegativeDisplacement:
      return negative_finding(fault);
    case WindowFault::kTooMuchData:
    case WindowFault::kTypesDiffer:
      return datatype_finding(fault);
    case WindowFault::kConflict:
      return misuse::own_conflict_finding(fault, windows);
    case WindowFault::kFreedMpisMemory:
    case WindowFault::kMemoryFreed:
    case WindowFault::kMemoryOutOfScope:
      return memory_finding(fault, exposure_after(fault, faults));
    default:
      return misuse::epoch_finding(fault);
  }
}

// A conflict only gives wrong numbers, and a warning may be harmless, so neither explains a
// failure.
std::vector<Link> links_of(const Finding& finding) {
  const auto& cause = std::get<std::string>(finding.evidence.front().second.data);
  if (cause == "conflict") return {};
  if (finding.severity != Severity::kError) return {explains("mpi-error", Link::Match::kSameSite)};
  // The rank that dies of a stray access, or waits for an epoch to end, is often another one.
  constexpr auto kAny = Link::Match::kAnyRanks;
  if (cause == "outside-window" || cause == "memory-freed" || cause == "datatypes")
    return {explains("mpi-error", kAny), explains("crash", kAny), explains("aborted", kAny),
            explains("missing-finalize", kAny)};
  return {explains("mpi-error"),
          explains("crash", cause == "left-open" ? kAny : Link::Match::kSharedRanks),
          explains("deadlock", kAny), explains("stuck-rank", kAny),
          explains("missing-finalize", kAny)};
}

RuleResult judge(const misuse::Faults& faults, const misuse::Windows& windows) {
  RuleResult result;
  std::set<std::pair<Location, Location>> conflicts;  // one finding for each pair of lines
  const auto add = [&](Finding finding) {
    finding.workaround = kOnlyAuthorsCanFix;
    if (windows.lost_calls && finding.severity == Severity::kError) {
      finding.severity = Severity::kWarning;
      finding.notes.emplace_back("Some calls went unrecorded, and might have put this right.");
    }
    std::vector<Link> links = links_of(finding);
    result.diagnoses.push_back({std::move(finding), "", std::move(links)});
  };
  for (const Fault& fault : faults.all) {
    if (fault.check != format::MpiCheck::kOneSided) continue;
    std::optional<Finding> finding = own_finding(fault, faults, windows);
    if (finding && (kind_of(fault) != WindowFault::kConflict ||
                    conflicts.emplace(fault.call.blame.site, fault.other.blame.site).second)) {
      add(std::move(*finding));
    }
  }
  for (const auto& [opener, open] : windows.left_open)
    add(misuse::left_open_finding(opener, open.finalize, open.ranks));
  for (const auto& overrun : misuse::find_overruns(windows)) add(overrun_finding(overrun));
  for (const auto& found : misuse::find_disagreements(windows))
    add(misuse::disagreement_finding(found));
  for (const auto& conflict : misuse::find_conflicts(windows)) {
    if (conflicts.emplace(conflict.access->call->blame.site, conflict.other->call->blame.site)
            .second)
      add(misuse::conflict_finding(conflict));
  }
  // An error leaves the later accesses unchecked anyway.
  if (std::ranges::none_of(result.diagnoses, [](const Diagnosis& each) {
        return each.finding.severity == Severity::kError;
      })) {
    for (const auto& [kind, gap] : windows.gaps) result.diagnoses.push_back({gap_note(kind, gap)});
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "One-sided communication breaks the rules of its epochs or its window",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::rma_misuse
