#include "analyzers/studies/misuse/window_findings.hpp"

#include <fmt/core.h>

#include <bit>

#include "analyzers/model/wording.hpp"

namespace hpcdiag::misuse {
namespace {

using format::Action;
using format::WindowFault;
using format::WindowUse;
using Kind = WindowUse::Kind;

bool is_access(const Call& call) {
  return call.traits().target_disp != format::kAbsent;
}

// The call that ends the epoch which `opener` began, or that completes an access under a fence.
std::string closer_of(const Call& opener) {
  const format::MpiFunction& traits = opener.traits();
  if (traits.action == Action::kLock)
    return traits.target == format::kAbsent ? "MPI_Win_unlock_all" : "MPI_Win_unlock";
  if (traits.action == Action::kBeginAccess) return "MPI_Win_complete";
  return traits.action == Action::kExpose ? "MPI_Win_wait" : "MPI_Win_fence";
}

std::string opener_of(const Call& closer) {
  const format::MpiFunction& traits = closer.traits();
  if (traits.action == Action::kUnlock)
    return traits.target == format::kAbsent ? "MPI_Win_lock_all" : "MPI_Win_lock";
  return traits.action == Action::kEndAccess ? "MPI_Win_start" : "MPI_Win_post";
}

void relate(Finding& finding, const Call& call, std::string_view role) {
  if (!call.function.empty())
    finding.related.push_back(related(fmt::format("this {} {}", call.function, role), call));
}

void word_no_epoch(Finding& finding, const std::string& call, const Call& other) {
  const bool after_fence = other.traits().action == Action::kFence;
  finding.summary =
      fmt::format("{} is outside any epoch: {}", call,
                  other.function.empty() ? "no fence, lock or start on its window came before it"
                  : after_fence          ? "the fence before it gave MPI_MODE_NOSUCCEED"
                                : fmt::format("{} had ended the latest one", other.function));
  relate(finding, other, "ended the latest epoch");
  finding.fix = after_fence ? "Give MPI_MODE_NOSUCCEED only to a fence that no access follows."
                : other.function.empty()
                    ? "Open an epoch first: MPI_Win_fence on every rank, or MPI_Win_lock of the "
                      "target."
                    : fmt::format("Move the access before the {}, or open a new epoch for it.",
                                  other.function);
}

void word_epoch_in_epoch(Finding& finding, const std::string& call, const Call& other) {
  if (is_access(other)) {
    finding.summary = fmt::format("{} is inside a fence epoch: no fence had completed the {}", call,
                                  other.function);
    relate(finding, other, "was not complete");
  } else {
    finding.summary =
        fmt::format("{} is inside the epoch of an earlier {} on its window", call, other.function);
    relate(finding, other, "opened that epoch");
  }
  finding.fix = fmt::format("Call {} first. These epochs may not overlap.", closer_of(other));
}

std::string use_text(const Call& call, WindowUse use) {
  if (use.kind != Kind::kAtomic || use.op == format::ReductionOp::kUnknown) return call.function;
  const bool has_type = use.type != format::NamedTypeId::kUnknown;
  return fmt::format("{} ({}{}{})", call.function, format::op_name(use.op), has_type ? " of " : "",
                     has_type ? format::named_type(use.type).name : "");
}

constexpr const char* kUndefined = "the result is undefined, and may differ from run to run";

}  // namespace

Finding window_finding(const Call& call, const RankSet& ranks, const char* cause,
                       Severity severity) {
  Finding finding;
  finding.severity = severity;
  finding.ranks = ranks;
  finding.evidence = {{"cause", cause}};
  place(finding, call);
  return finding;
}

std::string call_text(const Call& call, int64_t target) {
  if (target < 0) return call.function;
  const char* word = !is_access(call) ? "of" : (call.traits().send ? "to" : "from");
  return fmt::format("{} {} rank {}", call.function, word, target);
}

Finding left_open_finding(const Call& opener, const Call& end, const RankSet& ranks) {
  Finding finding = window_finding(opener, ranks, "left-open");
  finding.summary =
      is_access(opener)
          ? fmt::format("no fence had completed this {} by {}", opener.function, end.function)
          : fmt::format("the epoch of this {} was still open at {}", opener.function, end.function);
  relate(finding, end, "came first");
  finding.cost.text = "the epoch's data may never arrive, and other ranks may hang";
  finding.fix = fmt::format("Call {}{} before {}.", closer_of(opener),
                            is_access(opener) ? " on every rank" : "", end.function);
  return finding;
}

std::optional<Finding> epoch_finding(const Fault& fault) {
  const auto kind = static_cast<WindowFault>(fault.kind);
  if (kind > WindowFault::kFalseNoPrecede) return {};
  const Call& other = fault.other;
  if (kind == WindowFault::kLeftOpen) return left_open_finding(fault.call, other, fault.ranks);
  const char* cause = kind == WindowFault::kEpochInEpoch     ? "mixed-epochs"
                      : kind == WindowFault::kFalseNoPrecede ? "false-assertion"
                                                             : "outside-epoch";
  Finding finding = window_finding(
      fault.call, fault.ranks, cause,
      kind == WindowFault::kFlushOfOtherTarget ? Severity::kWarning : Severity::kError);
  const std::string call = call_text(fault.call, fault.values[0]);
  finding.cost.text = "MPI may refuse the call, hang, or move the data at any time";
  switch (kind) {
    case WindowFault::kNoEpoch:
      word_no_epoch(finding, call, other);
      break;
    case WindowFault::kTargetNotInEpoch:
    case WindowFault::kFlushOfOtherTarget:
      if (other.traits().action == Action::kBeginAccess) {
        finding.summary = fmt::format("{}, which is not in the group of MPI_Win_start", call);
        finding.fix = "Put every target in that group, and have it call MPI_Win_post.";
        relate(finding, other, "opened the epoch");
      } else {
        finding.summary = fmt::format("{}, which is not locked", call);
        finding.fix = "Lock that rank, or use MPI_Win_lock_all.";
        relate(finding, other, "locked another rank");
      }
      break;
    case WindowFault::kRequestNotPassive:
      finding.summary =
          fmt::format("{} needs a lock, but is in the epoch of {}", call, other.function);
      relate(finding, other, "opened the epoch");
      finding.fix = "Use the form without a request, or put the call under a lock.";
      break;
    case WindowFault::kNothingToEnd:
      finding.summary = fmt::format("{} has no {} to end", call, opener_of(fault.call));
      relate(finding, other, is_access(other) ? "is in a fence epoch" : "opened another epoch");
      finding.fix = fmt::format("Pair each {} with one earlier {}.", fault.call.function,
                                opener_of(fault.call));
      break;
    case WindowFault::kFlushWithoutLock:
      finding.summary = fmt::format("{} is outside any lock of its window", call);
      finding.fix =
          "Flush only between a lock and its unlock. A fence or an unlock needs no flush.";
      break;
    case WindowFault::kEpochInEpoch:
      word_epoch_in_epoch(finding, call, other);
      break;
    default:
      finding.summary = fmt::format(
          "MPI_Win_fence gave MPI_MODE_NOPRECEDE, but has an {} to complete", other.function);
      relate(finding, other, "was not complete");
      finding.fix = "Give MPI_MODE_NOPRECEDE only to a fence that follows no access.";
  }
  return finding;
}

Finding disagreement_finding(const Disagreement& found) {
  const char* name = found.assertion == 0 ? "MPI_MODE_NOPRECEDE" : "MPI_MODE_NOSUCCEED";
  Finding finding = window_finding(*found.asserting, found.with, "false-assertion");
  finding.summary =
      found.number
          ? fmt::format("{} gave {} to fence {} of a window, and {} did not",
                        ranks_text(found.with), name, *found.number, ranks_text(found.without))
          : fmt::format("{} and {} gave {} to different fences of a window", ranks_text(found.with),
                        ranks_text(found.without), name);
  if (found.other)
    finding.related.push_back(related("the fence of " + ranks_text(found.without), *found.other));
  if (found.line_is_guess)
    finding.notes.push_back("The line is a guess: it is that of the latest fence to give it.");
  finding.cost.text = "the ranks may hang, or go on before the data has arrived";
  finding.fix = fmt::format("Give {} on every rank of the window, or on none.", name);
  return finding;
}

std::optional<Finding> own_conflict_finding(const Fault& fault, const Windows& windows) {
  const auto& [target, identity, member, unit, displacement, use, earlier, unused] = fault.values;
  if (unit != 0) {
    const auto window = windows.by_identity.find(identity);
    const Window::Memory* memory = window == windows.by_identity.end()
                                       ? nullptr
                                       : window->second.memory_of(static_cast<int>(member));
    if (memory == nullptr || memory->displacement_unit != unit) return {};
  }
  Finding finding = window_finding(fault.call, fault.ranks, "conflict");
  finding.count = fault.count;
  finding.summary =
      fmt::format("{} at displacement {} of rank {} overlaps an earlier {} that is not complete",
                  use_text(fault.call, std::bit_cast<WindowUse>(use)), displacement, target,
                  use_text(fault.other, std::bit_cast<WindowUse>(earlier)));
  relate(finding, fault.other, "came earlier in the epoch");
  finding.cost.text = kUndefined;
  finding.fix =
      "Check the displacements. If both are meant, complete the first: with a fence, or under a "
      "lock with MPI_Win_flush.";
  return finding;
}

Finding conflict_finding(const Conflict& conflict) {
  const Access& access = *conflict.access;
  const Access& other = *conflict.other;
  const Kind kind = other.record.use.kind;
  const bool is_locked = access.record.epoch == format::MpiAccessRecord::Epoch::kLock;
  // These two are inferred: ranks can signal past MPI, and an accumulate's effect is worked out.
  const bool is_inferred =
      is_locked || (kind == Kind::kChanged && access.record.use.kind == Kind::kAtomic);
  Finding finding = window_finding(*access.call, conflict.ranks,
                                   kind == Kind::kNoPut ? "false-assertion" : "conflict",
                                   is_inferred ? Severity::kWarning : Severity::kError);
  const std::string ours =
      fmt::format("rank {}'s {}", access.rank, use_text(*access.call, access.record.use));
  const std::string theirs =
      fmt::format("rank {}'s {}", other.rank, use_text(*other.call, other.record.use));
  const std::string byte =
      conflict.target->is_dynamic()
          ? fmt::format("address {:#x} of rank {}", conflict.byte, conflict.target->rank)
          : fmt::format("byte {} of rank {}'s window", count_text(conflict.byte),
                        conflict.target->rank);
  std::string label = theirs;
  finding.cost.text = kUndefined;
  finding.fix = "Put a fence between the two, or use separate parts of the window.";
  if (kind == Kind::kNoPut) {
    finding.summary =
        fmt::format("{} writes {}, although that rank's fence gave MPI_MODE_NOPUT", ours, byte);
    finding.fix =
        "Give MPI_MODE_NOPUT only where no rank writes to this one before the next fence.";
  } else if (kind == Kind::kChanged) {
    finding.summary =
        fmt::format("{} accesses {} in the epoch in which that rank stores to it", ours, byte);
    label = fmt::format("rank {} stored to it between its previous fence and this one", other.rank);
  } else if (!other.record.use.is_remote()) {
    finding.summary = fmt::format("{} accesses {} in the epoch in which it is the buffer of {}",
                                  ours, byte, theirs);
  } else {
    finding.summary = fmt::format("{} and {} both access {} {}", ours, theirs, byte,
                                  is_locked ? "under shared locks, in no order" : "in one epoch");
    finding.fix = fmt::format(
        "Check the displacements. If both are meant, {}, or make both accumulates with one "
        "operation and datatype.",
        is_locked ? "take an exclusive lock" : "put them in separate epochs");
  }
  finding.related.push_back(related(label, *other.call));
  return finding;
}

}  // namespace hpcdiag::misuse
