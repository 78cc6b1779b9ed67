#include <fmt/core.h>

#include <algorithm>

#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/failed_call.hpp"
#include "analyzers/studies/hangs/deadlocks.hpp"
#include "analyzers/studies/misuse/argument_words.hpp"
#include "analyzers/studies/misuse/errors.hpp"
#include "libprobe/format/mpi_parameters.hpp"

namespace hpcdiag::rules::invalid_argument {
namespace {

using format::ArgumentFault;
using misuse::Fault;

bool is(const Fault& fault, ArgumentFault kind) {
  return fault.check == format::MpiCheck::kArgument && fault.kind == static_cast<uint16_t>(kind);
}

bool depends_on_earlier_calls(const Fault& fault) {
  return is(fault, ArgumentFault::kFreedHandle) || is(fault, ArgumentFault::kUncommitted) ||
         is(fault, ArgumentFault::kActiveRequest) || is(fault, ArgumentFault::kNotPersistent) ||
         is(fault, ArgumentFault::kNoRoomToBuffer) || is(fault, ArgumentFault::kRankOutOfRange);
}

Fault fault_of(const misuse::NullBuffer& buffer) {
  return {.check = format::MpiCheck::kArgument,
          .kind = static_cast<uint16_t>(ArgumentFault::kNullPointer),
          .parameter = buffer.parameter,
          .call = buffer.call,
          .other = {},
          .ranks = buffer.ranks,
          .count = buffer.ranks.size(),
          .communicator = {},
          .values = {0, -1},
          .text = {}};
}

// Whether some rank waits for the other end of the request.
bool is_awaited(const Fault& request, const hangs::World& world) {
  const int64_t peer = request.values[2];
  const int64_t tag = request.values[3];
  const format::MpiFunction& made = request.other.traits();
  auto wanted = format::OperationKind::kCollective;
  if (made.sends_message()) wanted = format::OperationKind::kReceive;
  if (made.receives_message()) wanted = format::OperationKind::kSend;
  const auto matches = [&](const hangs::Operation& need) {
    if (need.kind != wanted || wanted == format::OperationKind::kCollective)
      return need.kind == wanted;
    return (need.peer == request.rank || need.peer == format::kAnyPeer) &&
           (need.tag == tag || need.tag == format::kAnyTag || tag == format::kAnyTag);
  };
  for (const auto& [number, rank] : world.ranks) {
    if (peer >= 0 ? number != peer : number == request.rank) continue;
    for (const hangs::Wait& wait : rank.waits) {
      if (std::ranges::any_of(wait.needs, matches)) return true;
    }
  }
  return false;
}

// A loop may wait for its requests before it first starts them.
bool was_never_started(const Fault& request, const misuse::Faults& faults) {
  uint64_t started_later = 0;
  for (const Fault& fault : faults.all) {
    if (is(fault, ArgumentFault::kStartedAfterWait) &&
        fault.other.blame.site == request.other.blame.site) {
      started_later += fault.count;
    }
  }
  return started_later < request.count;
}

bool hangs_its_peer(const Fault& request, const hangs::Snapshot& snapshot) {
  return std::ranges::any_of(
             snapshot.worlds(),
             [&](const auto& world) { return is_awaited(request, world.second); }) &&
         std::ranges::any_of(hangs::find_deadlocks(snapshot), [&](const Finding& deadlock) {
           return deadlock.ranks.overlaps(request.ranks);
         });
}

// What MPI raised on the fault's line, if anything.
const misuse::Error* error_at(const Fault& fault, const misuse::Errors& errors) {
  const misuse::Error* found = nullptr;
  for (const misuse::Error& error : errors.all) {
    if (error.call.blame.site == fault.call.blame.site && error.ranks.overlaps(fault.ranks) &&
        (found == nullptr || error.is_fatal)) {
      found = &error;
    }
  }
  return found;
}

std::vector<Link> links_of(const Finding& finding, const Fault& fault,
                           const ending::Endings& endings) {
  std::vector<Link> links;
  // MPI may fail only in a later call, such as the wait.
  const bool fails_in_mpi = endings.first && !endings.first->mpi_call.empty() &&
                            endings.first->alike.overlaps(fault.ranks) &&
                            finding.severity == Severity::kError;
  if (finding.ended_job || fails_in_mpi) {
    links = explains_the_ending(endings);
    links.push_back({Link::Role::kExplains, "mpi-error", Link::Match::kAnyRanks, "fatal"});
  }
  links.push_back(explains("mpi-error", Link::Match::kSameSite));
  if (finding.severity == Severity::kError) links.push_back(explains("deadlock"));
  return links;
}

Diagnosis diagnose(const Fault& fault, const misuse::Errors& errors,
                   const ending::Endings& endings) {
  const misuse::ArgumentWords words = misuse::words_for_argument(fault);
  const misuse::Error* error = error_at(fault, errors);
  // MPI never refuses a call for the thread that makes it.
  const bool may_be_refused = words.topic != "thread-level" || words.severity == Severity::kError;
  const bool ended_job = may_be_refused && ended_the_job(endings, fault.call, fault.ranks);
  const bool is_fatal = may_be_refused && error != nullptr && error->is_fatal;
  const bool was_returned = may_be_refused && error != nullptr && !is_fatal && !ended_job;

  Finding finding;
  finding.severity = words.severity;
  finding.summary = words.summary;
  finding.fix = words.fix;
  finding.workaround = words.severity == Severity::kNote ? kHarmless : kOnlyAuthorsCanFix;
  finding.cost.text = words.severity == Severity::kNote
                          ? "none here, but another MPI may refuse it"
                          : "MPI let it pass, but may crash, hang or give wrong results";
  if (finding.severity == Severity::kError && depends_on_earlier_calls(fault) &&
      fault.ranks.overlaps(errors.with_unseen_calls)) {
    finding.severity = Severity::kWarning;
    finding.notes.emplace_back("Some calls went unrecorded, and might have put this right.");
  }
  if (was_returned) {
    // Errors on files are returned without the program's having asked for that.
    const bool on_file = fault.call.traits().category == format::CallCategory::kIo;
    finding.severity = on_file ? Severity::kWarning : Severity::kNote;
    finding.cost.text = "the call failed, and the program went on";
  }
  if (ended_job || is_fatal) {
    finding.severity = Severity::kError;
    finding.workaround = kOnlyAuthorsCanFix;
    finding.cost.text = "it ended the job";
  }
  if (ended_job) {
    describe_failure(endings, finding);
  } else if (is_fatal) {
    place(finding, fault.call.blame);
  } else {
    misuse::place(finding, fault.call);
  }
  finding.ranks = fault.ranks;
  if (!fault.other.function.empty() && !words.other.empty())
    finding.related.push_back(misuse::related(words.other, fault.other));
  const std::string& function = misuse::function_of(fault);
  const std::string_view parameter =
      format::parameter_name(format::mpi_function(function), fault.parameter);
  finding.evidence.emplace_back("fault", words.topic);
  finding.evidence.emplace_back("function", function);
  finding.evidence.emplace_back("parameter",
                                parameter.empty() ? Value() : Value(std::string(parameter)));
  std::vector<Link> links = links_of(finding, fault, endings);
  return {std::move(finding), words.topic, std::move(links)};
}

// The wait is legal. Only --verify sees every start, and an array may have requests to spare.
std::optional<Diagnosis> diagnose_never_started(const Fault& fault, const misuse::Faults& faults,
                                                const misuse::Errors& errors,
                                                const ending::Endings& endings,
                                                const hangs::Snapshot& snapshot) {
  if (!was_never_started(fault, faults)) return {};
  Diagnosis diagnosis = diagnose(fault, errors, endings);
  Finding& finding = diagnosis.finding;
  if (hangs_its_peer(fault, snapshot)) {
    finding.summary += ", and its peer still waits";
    finding.cost.text = "the job hangs";
    return diagnosis;
  }
  if (!faults.verified || endings.first || endings.stop || endings.is_live ||
      fault.call.in_library || fault.call.traits().n != format::kAbsent ||
      fault.ranks.overlaps(errors.with_unseen_calls)) {
    return {};
  }
  finding.severity = Severity::kWarning;
  finding.cost.text = "no data was sent or received";
  diagnosis.links.clear();
  return diagnosis;
}

RuleResult judge(const misuse::Faults& faults, const misuse::Errors& errors,
                 const ending::Endings& endings, const hangs::Snapshot& snapshot) {
  RuleResult result;
  std::set<Location> lines;
  for (const Fault& fault : faults.all) {
    if (fault.check != format::MpiCheck::kArgument || is(fault, ArgumentFault::kStartedAfterWait))
      continue;
    if (is(fault, ArgumentFault::kNeverStarted)) {
      if (auto diagnosis = diagnose_never_started(fault, faults, errors, endings, snapshot))
        result.diagnoses.push_back(std::move(*diagnosis));
      continue;
    }
    result.diagnoses.push_back(diagnose(fault, errors, endings));
    lines.insert(fault.call.blame.site);
  }
  for (const misuse::NullBuffer& buffer : errors.null_buffers) {
    if (!lines.contains(buffer.call.blame.site) &&
        ended_the_job(endings, buffer.call, buffer.ranks))
      result.diagnoses.push_back(diagnose(fault_of(buffer), errors, endings));
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "An MPI call has an invalid argument, or comes at the wrong time",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::invalid_argument
