#include <fmt/core.h>

#include <algorithm>

#include "analyzers/framework/workarounds.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/failed_call.hpp"
#include "analyzers/studies/misuse/error_words.hpp"
#include "analyzers/studies/misuse/faults.hpp"

namespace hpcdiag::rules::mpi_error {
namespace {

using misuse::Error;
using misuse::FailedReceive;

// MPI raises these in the ranks that outlive a peer, too.
constexpr auto kVagueClasses =
    std::to_array<std::string_view>({"", "MPI_ERR_OTHER", "MPI_ERR_INTERN", "MPI_ERR_UNKNOWN"});
// Programs call these to find out whether a file is there.
constexpr auto kProbingCalls =
    std::to_array<std::string_view>({"MPI_File_open", "MPI_File_delete"});

bool is_among(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

// The receive that a message was too long for, if it can be told from the others.
const FailedReceive* truncated_receive(const Error& error) {
  const FailedReceive* best = nullptr;
  for (const FailedReceive& receive : error.receives) {
    if (receive.send && (best == nullptr || receive.send->order < best->send->order))
      best = &receive;
  }
  if (best == nullptr && error.receives.size() == 1 && error.error_class == "MPI_ERR_TRUNCATE")
    return &error.receives.front();
  return best;
}

std::string sender_text(const FailedReceive& receive) {
  if (!receive.send) {
    return receive.source < 0 ? "a longer message arrived"
                              : fmt::format("rank {} sent more", receive.source);
  }
  Location line = receive.send->call.blame.site;
  if (line.line != 0) line.function.clear();
  const uint64_t bytes = receive.send->bytes;
  return fmt::format(
      "rank {}'s {} at {} sent {}", receive.send->rank, receive.send->call.function,
      location_text(line),
      bytes == 0 ? "more" : (receive.room ? count_text(bytes) : plural(bytes, "byte")));
}

void describe_truncation(const Error& error, const FailedReceive& receive, Finding& finding) {
  finding.summary =
      fmt::format("rank {}'s {} has {}; {} (MPI_ERR_TRUNCATE)", error.rank, receive.call.function,
                  receive.room ? "room for " + plural(*receive.room, "byte") : "too little room",
                  sender_text(receive));
  finding.fix =
      "Give the receive a count, and a buffer, for the longest message. If the length varies, "
      "learn "
      "it first with MPI_Probe and MPI_Get_count.";
  if (receive.send) {
    finding.related.push_back(misuse::related(
        fmt::format("rank {}'s {}", receive.send->rank, receive.send->call.function),
        receive.send->call));
  }
  if (receive.call.blame.site != error.call.blame.site) {
    finding.related.push_back(misuse::related(error.call.function + " failed", error.call));
    Finding placed;
    place(placed, receive.call.blame);
    finding.site = placed.site;
    finding.source_line = placed.source_line;
    finding.stack = placed.stack;
  }
  const bool has_size = receive.send && receive.send->bytes != 0;
  finding.evidence.emplace_back("room_bytes", receive.room ? Value(*receive.room) : Value());
  finding.evidence.emplace_back("sent_bytes", has_size ? Value(receive.send->bytes) : Value());
  finding.evidence.emplace_back("sender", receive.send ? Value(receive.send->rank) : Value());
}

void describe_refusal(const Error& error, Finding& finding) {
  const misuse::ErrorWords words = misuse::words_for_error(error);
  finding.summary = fmt::format(
      "{} {}{}{}", error.call.function, error.is_fatal || finding.ended_job ? "failed" : "returned",
      error.error_class.empty()
          ? (error.is_fatal ? "" : " an error")
          : (error.is_fatal || finding.ended_job ? " with " : " ") + error.error_class,
      words.reason.empty() ? "" : ": " + words.reason);
  finding.fix = words.fix;
  if (const std::string arguments = misuse::logged_arguments(error); !arguments.empty())
    finding.notes.push_back(fmt::format("Rank {} passed: {}.", error.rank, arguments));
  if (!error.message.empty()) finding.notes.push_back("MPI says: " + error.message);
}

Diagnosis diagnose(const Error& error, const ending::Endings& endings, bool ended_job) {
  const bool is_fatal = error.is_fatal || ended_job;
  Finding finding;
  finding.severity = is_fatal ? Severity::kError : Severity::kNote;
  if (ended_job) {
    describe_failure(endings, finding);
  } else {
    place(finding, error.call.blame);
  }
  finding.ranks = error.ranks;
  if (!is_fatal) finding.count = error.count;
  finding.cost.text = is_fatal ? "it ended the job" : "the call failed, and the program went on";
  finding.workaround = is_fatal ? "If other inputs or numbers of ranks work, use those, and send "
                                  "this finding to the program's authors."
                                : "None is needed if the program handles the error.";
  const FailedReceive* receive = truncated_receive(error);
  if (receive != nullptr) {
    describe_truncation(error, *receive, finding);
  } else {
    describe_refusal(error, finding);
  }
  const std::string error_class = receive != nullptr ? "MPI_ERR_TRUNCATE" : error.error_class;
  finding.evidence.emplace_back("function", error.call.function);
  finding.evidence.emplace_back("error_class", error_class.empty() ? Value() : Value(error_class));
  return {std::move(finding), is_fatal ? "fatal" : "returned",
          ended_job ? explains_the_ending(endings) : std::vector<Link>()};
}

// MPI ended the rank without its error handler, as after an assertion of its own.
Diagnosis diagnose_death(const ending::Endings& endings) {
  const ending::Failure& first = *endings.first;
  Error error;
  error.is_fatal = true;
  error.call = {first.mpi_call.empty() ? "an MPI call" : first.mpi_call, first.blame};
  error.ranks = first.alike;
  return diagnose(error, endings, true);
}

RuleResult judge(const misuse::Faults& /*checked*/, const misuse::Errors& errors,
                 const ending::Endings& endings) {
  RuleResult result;
  bool is_explained = false;
  for (const Error& error : errors.all) {
    const bool ended_job = !is_explained && ended_the_job(endings, error.call, error.ranks) &&
                           (error.is_fatal || endings.first->cause != ending::Cause::kMpiError);
    is_explained = is_explained || ended_job;
    const bool may_follow_ending = (endings.first || endings.stop) && error.was_running &&
                                   is_among(kVagueClasses, error.error_class);
    const bool is_routine = error.call.in_library || is_among(kProbingCalls, error.call.function);
    if (ended_job || !(error.is_fatal ? may_follow_ending : is_routine))
      result.diagnoses.push_back(diagnose(error, endings, ended_job));
  }
  if (!is_explained && endings.first && endings.first->cause == ending::Cause::kMpiError)
    result.diagnoses.push_back(diagnose_death(endings));
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "MPI refused a call, or ended the job in one",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::mpi_error
