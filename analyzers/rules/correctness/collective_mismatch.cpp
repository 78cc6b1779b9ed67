// The ranks are compared in studies/matching. This chooses the odd side, and the words.
#include <fmt/format.h>

#include <algorithm>

#include "analyzers/framework/rule.hpp"
#include "analyzers/model/wording.hpp"
#include "analyzers/rules/shared/collective_text.hpp"
#include "analyzers/studies/ending/endings.hpp"
#include "analyzers/studies/matching/early_messages.hpp"
#include "analyzers/studies/misuse/faults.hpp"

namespace hpcdiag::rules::collective_mismatch {
namespace {

using collectives::Difference;
using collectives::Mismatch;
using collectives::Side;

constexpr const char* kWorkaround =
    "No setting mends this, and the results may be wrong even where the job ends. Check that every "
    "rank reads the same input, try another number of ranks, and send this finding to the "
    "program's authors.";

bool is_own_block(const misuse::Fault& fault) {
  return fault.check == format::MpiCheck::kCollective;
}

bool has_own_fault(const Side& side, const misuse::Faults& faults) {
  return std::ranges::any_of(faults.all, [&](const misuse::Fault& fault) {
    return is_own_block(fault) && fault.ranks.contains(side.rank) &&
           fault.call.function == side.call.function &&
           fault.call.blame.site == side.call.blame.site;
  });
}

// Whether the sides have roles, such as sender and receiver.
bool has_fixed_sides(const Mismatch& mismatch) {
  const Difference difference = mismatch.difference;
  return difference == Difference::kExtraCall || difference == Difference::kPairAmount ||
         difference == Difference::kPairAmounts || difference == Difference::kPairSignatures ||
         mismatch.other.call.function.empty();
}

// Puts first the side that is likelier to be at fault: the smaller, or the one whose call is rarer.
void put_odd_side_first(Mismatch& mismatch, const misuse::Faults& faults) {
  const auto usualness = [&](const Side& side) {
    return std::tuple(!has_own_fault(side, faults), side.ranks.size(), side.times, -side.rank);
  };
  if (has_fixed_sides(mismatch) || usualness(mismatch.first) < usualness(mismatch.other)) return;
  std::swap(mismatch.first, mismatch.other);
  mismatch.excess = -mismatch.excess;
}

RankSet ranks_at_fault(const Mismatch& mismatch) {
  const auto& [first, other] = std::tie(mismatch.first, mismatch.other);
  RankSet ranks = first.ranks;
  if (mismatch.difference == Difference::kExtraCall && other.ranks.size() <= first.ranks.size())
    ranks = other.ranks;
  if (mismatch.difference == Difference::kPairAmount) ranks.merge(other.ranks);
  ranks.merge(mismatch.further);
  return ranks;
}

// The line at which the odd rank left the function that the others are still in.
const Blame* where_it_parted(const Mismatch& mismatch) {
  const Difference difference = mismatch.difference;
  if ((difference != Difference::kFunction && difference != Difference::kCommunicator) ||
      !mismatch.first.stack_is_exact) {
    return nullptr;
  }
  const auto is_shared = [&](const Location& place) {
    return std::ranges::any_of(mismatch.other.call.blame.stack, [&](const Location& theirs) {
      return theirs.function == place.function && theirs.path == place.path;
    });
  };
  if (is_shared(mismatch.first.call.blame.site)) return nullptr;
  for (const Blame& caller : mismatch.first.callers) {
    if (!is_shared(caller.site)) continue;
    const bool same_line = std::ranges::any_of(
        mismatch.other.callers, [&](const Blame& theirs) { return theirs.site == caller.site; });
    return same_line ? nullptr : &caller;
  }
  return nullptr;
}

// Empty if the stack is that of an earlier call, which may have had other callers.
std::string callers_text(const Side& side) {
  std::vector<std::string> places;
  for (const Blame& caller : side.callers) places.push_back(location_text(caller.site));
  return side.stack_is_exact ? fmt::format("{}", fmt::join(places, ", called from ")) : "";
}

void add_callers(const Side& side, Finding& finding) {
  if (const std::string callers = callers_text(side); !callers.empty())
    finding.notes.push_back(fmt::format("Rank {} came to its call from {}.", side.rank, callers));
}

// Programs pass a buffer of characters for its bytes, as they would MPI_BYTE.
bool is_characters(const std::optional<format::MpiSignatureRecord>& signature) {
  return signature && signature->run_count == 1 && signature->runs[0].element_bytes == 1;
}

Severity severity_of(const Mismatch& mismatch) {
  const Difference difference = mismatch.difference;
  const bool in_signatures =
      difference == Difference::kSignature || difference == Difference::kPairSignatures;
  const bool may_be_harmless =
      difference == Difference::kSignedness || difference == Difference::kCommunicatorOrder ||
      (in_signatures &&
       (is_characters(mismatch.first.signature) || is_characters(mismatch.other.signature)));
  return may_be_harmless ? Severity::kWarning : Severity::kError;
}

// A rank may wait for a missing call long after, whereas wrong arguments strike soon or never.
std::vector<Link> links_of(Difference difference, bool is_last) {
  constexpr auto kAnyRanks = Link::Match::kAnyRanks;
  constexpr auto kSameSite = Link::Match::kSameSite;
  if (difference == Difference::kSignedness || difference == Difference::kCommunicatorOrder)
    return {};
  std::vector<Link> links = {explained_by("invalid-argument", kSameSite),
                             explained_by("buffer-mismatch", kSameSite),
                             explains("mpi-error", is_last ? kAnyRanks : kSameSite)};
  if (is_last || difference == Difference::kExtraCall || difference == Difference::kFunction) {
    links.push_back(explains("deadlock", kAnyRanks));
    links.push_back(explains("stuck-rank", kAnyRanks));
  }
  if (is_last) links.push_back(explains("crash", kAnyRanks));
  // Both rules compare the assertions of fences.
  if (difference == Difference::kSetting) links.push_back(explains("rma-misuse", kSameSite));
  return links;
}

Diagnosis diagnose(const Mismatch& mismatch) {
  const auto& [first, other] = std::tie(mismatch.first, mismatch.other);
  Finding finding;
  finding.severity = severity_of(mismatch);
  finding.summary = summary_of(mismatch);
  finding.ranks = ranks_at_fault(mismatch);
  misuse::Call blamed = first.call;
  if (const Blame* parted = where_it_parted(mismatch)) {
    blamed.blame = *parted;
    finding.related.push_back(misuse::related(label_of(mismatch, first), first.call));
  } else {
    add_callers(first, finding);
  }
  misuse::place(finding, blamed);
  if (!other.call.function.empty()) {
    finding.related.push_back(misuse::related(label_of(mismatch, other), other.call));
    if (finding.site == other.call.blame.site) finding.related.back().source_line.clear();
    if (callers_text(other) != callers_text(first)) add_callers(other, finding);
  }
  std::ranges::move(notes_of(mismatch), std::back_inserter(finding.notes));
  finding.fix = fix_of(mismatch);
  finding.workaround = kWorkaround;
  finding.evidence = {
      {"difference", difference_name(mismatch.difference)},
      {"function", first.call.function},
      {"other_function", text_or_null(other.call.function)},
      {"communicator", first.communicator},
      {"number", mismatch.is_exact() && mismatch.difference != Difference::kCommunicator
                     ? Value(mismatch.latest)
                     : Value()},
      {"calling_ranks", first.ranks.text()},
      {"other_ranks", text_or_null(other.ranks.text())}};
  return {std::move(finding), "", links_of(mismatch.difference, mismatch.is_last)};
}

Side own_block(const misuse::Fault& fault, format::OwnBlockValue first) {
  Side side;
  side.arguments.bytes = static_cast<uint64_t>(fault.values[first]);
  if (fault.values[first + 1] == 0) return side;
  side.signature.emplace().run_count = 1;
  side.signature->runs[0] = {1, static_cast<format::NamedTypeId>(fault.values[first + 1]),
                             static_cast<uint16_t>(fault.values[first + 2])};
  return side;
}

std::string own_block_text(const misuse::Fault& fault) {
  const std::string sent = data_text(own_block(fault, format::kSentBytes));
  const std::string expected = data_text(own_block(fault, format::kExpectedBytes));
  return fmt::format(
      "rank {}'s {} sends {} to {}, but expects {} from {}", fault.rank, fault.call.function, sent,
      fault.call.traits().shape == format::Shape::kAllToOne ? "itself" : "each rank",
      sent == expected ? "as many in another type signature" : expected,
      fault.call.traits().shape == format::Shape::kOneToAll ? "itself" : "each rank");
}

Diagnosis diagnose(const misuse::Fault& fault, bool stopped) {
  const Side sent = own_block(fault, format::kSentBytes);
  const Side expected = own_block(fault, format::kExpectedBytes);
  const bool same_size = sent.arguments.bytes == expected.arguments.bytes;
  Finding finding = misuse::finding_of(fault);
  if (same_size && (is_characters(sent.signature) || is_characters(expected.signature)))
    finding.severity = Severity::kWarning;
  finding.summary = own_block_text(fault);
  finding.fix =
      "Make the send count and datatype describe the same data as the receive count and datatype. "
      "Each count is for one rank's block, not for the whole buffer.";
  finding.workaround = kWorkaround;
  finding.evidence = {{"difference", "own-block"},
                      {"function", fault.call.function},
                      {"communicator", fault.communicator}};
  return {std::move(finding), "", links_of(Difference::kAmount, stopped && !same_size)};
}

Diagnosis diagnose(const messages::EarlyMessage& early) {
  const std::string& collective = early.collective.function;
  Finding finding;
  finding.severity = Severity::kWarning;
  finding.summary =
      fmt::format("rank {} waits before {} for a message that rank {} sends only after it",
                  early.receiver, collective, early.sender);
  finding.ranks = early.receivers;
  misuse::place(finding, early.receive);
  for (const misuse::Call* call : {&early.collective, &early.send}) {
    finding.related.push_back(
        misuse::related(fmt::format("rank {}'s {}", early.sender, call->function), *call));
  }
  finding.cost.text = fmt::format(
      "the job hangs once {} waits for all ranks, as it may with more data or another MPI",
      collective);
  finding.fix = "Make the collective and the message in the same order on both ranks.";
  finding.workaround = kWorkaround;
  finding.evidence = {{"difference", "message-order"}, {"function", collective}};
  return {std::move(finding)};
}

// One line that is wrong on many communicators, such as each row of a grid, is one finding.
void add_once(Diagnosis diagnosis, std::vector<Diagnosis>& all) {
  const auto lines = [](const Finding& finding) {
    std::set<Location> sites{finding.site.value_or(Location{})};
    for (const RelatedPlace& place : finding.related) sites.insert(place.site);
    return std::pair(finding.severity, sites);
  };
  for (Diagnosis& known : all) {
    if (lines(known.finding) != lines(diagnosis.finding)) continue;
    if (known.links.size() < diagnosis.links.size()) known.links = std::move(diagnosis.links);
    const bool is_same = known.finding.ranks.overlaps(diagnosis.finding.ranks) ||
                         std::get<std::string>(known.finding.evidence[0].second.data) ==
                             difference_name(Difference::kCommunicator);
    if (!is_same) known.finding.ranks.merge(diagnosis.finding.ranks);
    return;
  }
  all.push_back(std::move(diagnosis));
}

// Python calls MPI_Finalize after an uncaught exception, which is then why the rank made no more.
bool follows_from_failure(const Mismatch& mismatch, const ending::Endings& endings) {
  return mismatch.difference == Difference::kExtraCall && endings.first &&
         endings.first->cause == ending::Cause::kAbort && mismatch.other.call.function.empty() &&
         mismatch.other.ranks.contains(endings.first->rank);
}

RuleResult judge(const collectives::Mismatches& mismatches, const misuse::Faults& faults,
                 const ending::Endings& endings, const messages::EarlyMessages& early_messages) {
  RuleResult result{.not_evaluated = mismatches.not_compared};
  for (Mismatch mismatch : mismatches.all) {
    if (follows_from_failure(mismatch, endings)) continue;
    put_odd_side_first(mismatch, faults);
    add_once(diagnose(mismatch), result.diagnoses);
  }
  for (const misuse::Fault& fault : faults.all) {
    if (!is_own_block(fault)) continue;
    const auto same_line = std::ranges::find_if(result.diagnoses, [&](const Diagnosis& each) {
      return each.finding.site == fault.call.blame.site;
    });
    if (same_line == result.diagnoses.end()) {
      result.diagnoses.push_back(diagnose(fault, mismatches.unfinished.overlaps(fault.ranks)));
    } else {
      same_line->finding.notes.push_back(fmt::format("Also, {}.", own_block_text(fault)));
    }
  }
  // After a mismatch, the ranks number their collectives differently.
  if (!mismatches.all.empty() || !mismatches.not_compared.empty()) return result;
  for (const messages::EarlyMessage& early : early_messages.all) {
    if (!early.receive.in_library) result.diagnoses.push_back(diagnose(early));
  }
  return result;
}

}  // namespace

Rule define() {
  return {.judge = judged_by<judge>(),
          .worst = Severity::kError,
          .summary = "Ranks differ in their collectives, or in the arguments of one",
          .needs = format::kUsesMpi,
          .evidence = {format::Evidence::kCalls}};
}

}  // namespace hpcdiag::rules::collective_mismatch
