#include <fmt/core.h>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/studies/hangs/deadlocks.hpp"
#include "analyzers/studies/matching/messages.hpp"
#include "analyzers/studies/misuse/faults.hpp"

namespace hpcdiag::rules::message_race {
namespace {

using messages::Race;

std::string_view cause_name(Race::Kind kind) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"named-source", "other-data", "next-step", "starved"});
  return kNames[static_cast<size_t>(kind)];
}

// The summary, the fix, and the label of the other receive.
void describe(const Race& race, const std::string& wildcard, const misuse::Call& rival,
              Finding& finding) {
  const auto relate = [&](const std::string& label) {
    finding.related = {
        misuse::related(fmt::format("rank {}'s {} {}", race.rank, rival.function, label), rival)};
  };
  finding.fix = "Give each kind of message its own tag, or name the source in both receives.";
  switch (race.kind) {
    case Race::Kind::kNamedSource:
      finding.summary = fmt::format("{} can take the message that a later {} expects from rank {}",
                                    wildcard, rival.function, race.source);
      finding.cost.text = fmt::format(
          "it took rank {}'s this time; if rank {}'s comes first, the data is mixed up or the job "
          "hangs",
          race.other_source, race.source);
      return relate(fmt::format("from rank {}", race.source));
    case Race::Kind::kOtherData:
      finding.summary = fmt::format("{} can take a message that is meant for a later {}", wildcard,
                                    rival.function);
      finding.cost.text = "which receive gets which data depends on the senders' timing";
      finding.fix = "Give each kind of message its own tag, and name it in its receive.";
      return relate("that matches the same messages");
    case Race::Kind::kNextStep:
      finding.summary = fmt::format(
          "{} can take a fast rank's message for the next step in the place of a slow rank's",
          wildcard);
      finding.cost.text =
          fmt::format("each step takes {} messages, and nothing makes the senders wait for its end",
                      race.round_size);
      finding.fix =
          "Name each source, put the step's number in the tag, or end each step with MPI_Barrier.";
      return;
    case Race::Kind::kStarved:
      finding.summary =
          fmt::format("{} took the message from rank {} that a later {} still waits for", wildcard,
                      race.other_source, rival.function);
      finding.cost.text = fmt::format(
          "the job hangs, and another message from rank {} is never received", race.source);
      if (!race.any_source) finding.fix = "Name the tag in both receives.";
      return relate(fmt::format("from rank {}, which waits", race.other_source));
  }
}

Finding race_finding(const messages::Catalog& catalog, const Race& race) {
  const misuse::Call& wildcard = catalog.calls.at(race.wildcard);
  Finding finding;
  finding.ranks = race.receivers;
  misuse::place(finding, wildcard);
  describe(race,
           wildcard.function + (race.any_source ? " from MPI_ANY_SOURCE" : " with MPI_ANY_TAG"),
           catalog.calls.at(race.rival), finding);
  finding.workaround =
      "No setting fixes the order of the messages. Compare the results of several runs, and send "
      "this finding to the program's authors.";
  finding.notes.push_back(
      fmt::format("The messages {}on {}.",
                  race.tag == format::kAnyTag ? "are " : fmt::format("have tag {} ", race.tag),
                  catalog.communicators.at(race.communicator)));
  finding.evidence = {{"cause", std::string(cause_name(race.kind))},
                      {"sources", race.sources.text()},
                      {"tag", race.tag == format::kAnyTag ? Value() : Value(race.tag)}};
  return finding;
}

RuleResult judge(const messages::Matching& matching, const hangs::Snapshot& snapshot,
                 const misuse::Faults& /*checked*/) {
  // A job that was merely stopped also has receives that wait.
  RankSet deadlocked;
  if (std::ranges::count(matching.races, Race::Kind::kStarved, &Race::kind) != 0) {
    for (const Finding& deadlock : hangs::find_deadlocks(snapshot))
      deadlocked.merge(deadlock.ranks);
  }
  std::map<uint64_t, const Race*> by_wildcard;
  for (const Race& race : matching.races) {
    if (race.kind == Race::Kind::kStarved) {
      if (race.receivers.overlaps(deadlocked)) by_wildcard[race.wildcard] = &race;
    } else if (!matching.catalog.calls.at(race.wildcard).in_library) {
      by_wildcard.emplace(race.wildcard, &race);
    }
  }
  RuleResult result;
  for (const auto& [call, race] : by_wildcard) {
    Diagnosis& diagnosis = result.diagnoses.emplace_back();
    diagnosis.finding = race_finding(matching.catalog, *race);
    if (race->kind == Race::Kind::kStarved) diagnosis.links = {explains("deadlock")};
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kWarning,
          .summary = "A wildcard receive can take a message that is meant for another",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::message_race
