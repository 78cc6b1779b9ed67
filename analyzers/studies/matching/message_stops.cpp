#include "analyzers/studies/matching/message_stops.hpp"

#include <algorithm>

namespace hpcdiag::messages {
namespace {

bool is_blocking(const Catalog& catalog, const Wildcard& wildcard) {
  const format::MpiFunction& function = catalog.calls.at(wildcard.call).traits();
  return function.receives_message() && function.is_blocking();
}

bool is_exact(const Side& side) {
  return side.withdrawn + side.cancels == 0;
}

// A blocking receive was posted last, and gets what the others leave. One with a request may have
// any of the envelope's messages.
std::optional<Mismatch> misfit_of(const Catalog& catalog, const StoppedRank& rank,
                                  const Wildcard& wildcard) {
  std::optional<Mismatch> found;
  const Tally receive{.call = wildcard.call, .signature = wildcard.signature};
  for (const auto& [envelope, sides] : rank.envelopes) {
    if (!wildcard.matches(envelope)) continue;
    const auto& [sends, receives] = sides;
    const bool has_rivals = std::ranges::any_of(rank.wildcards, [&, at = envelope](auto& other) {
      return &other != &wildcard && other.unsettled != 0 && other.matches(at);
    });
    if (has_rivals || !is_exact(sends) || !is_exact(receives)) return std::nullopt;
    const uint64_t next = receives.total() + 1;
    const bool is_next = sends.is_ordered && is_blocking(catalog, wildcard);
    for (const Tally& send : sends.tallies) {
      const bool holds_next = send.first <= next && next <= send.last;
      if (is_next && !holds_next) continue;
      if (fit_of(catalog, send, receive) != Fit::kDiffers) return std::nullopt;
      if (found || next > sends.total()) continue;
      found = {{},
               {},
               envelope,
               {Fit::kDiffers, send, receive, holds_next ? next : 0},
               wildcard.communicator_name,
               true};
      found->senders.add(envelope.sender);
      found->receivers.add(envelope.receiver);
    }
  }
  return found;
}

}  // namespace

bool StoppedRank::needs(const Catalog& catalog, const Envelope& envelope, const Side& sends,
                        const Side& receives) const {
  const bool is_settled = sends.total() == receives.total() && is_exact(sends) &&
                          is_exact(receives) && !waiting_probes.contains(envelope);
  return std::ranges::any_of(wildcards, [&](const Wildcard& wildcard) {
    return wildcard.matches(envelope) &&
           (!is_settled || (wildcard.unsettled != 0 && !is_blocking(catalog, wildcard)));
  });
}

std::optional<Mismatch> StoppedRank::misfit_wildcard(const Catalog& catalog) const {
  for (const Wildcard& wildcard : wildcards) {
    if (wildcard.unsettled == 0) continue;
    if (std::optional<Mismatch> found = misfit_of(catalog, *this, wildcard)) return found;
  }
  return std::nullopt;
}

std::optional<Race> StoppedRank::starved_receive() const {
  for (const auto& [starved, sides] : envelopes) {
    const auto& [sends, receives] = sides;
    const auto waiting = std::ranges::max_element(receives.tallies, {}, &Tally::last);
    const auto probe = waiting_probes.find(starved);
    const bool probes = probe != waiting_probes.end();
    if (receives.total() + (probes ? 1 : 0) <= sends.total() || !sends.has_moved_on ||
        !is_exact(receives))
      continue;
    const auto named =
        std::ranges::find(receives.tallies, format::MpiTallyRecord::kNoWildcard, &Tally::wildcard);
    if (!probes && named == receives.tallies.end()) continue;
    for (const Tally& thief : receives.tallies) {
      if (thief.wildcard >= wildcards.size()) continue;
      const Wildcard& wildcard = wildcards[thief.wildcard];
      const auto left = std::ranges::find_if(envelopes, [&](const auto& each) {
        return wildcard.matches(each.first) &&
               each.second.first.total() > each.second.second.total();
      });
      if (left == envelopes.end()) continue;
      Race race;
      race.kind = Race::Kind::kStarved;
      race.wildcard = wildcard.call;
      race.rival =
          probes ? probe->second : (waiting->wildcard == named->wildcard ? waiting : named)->call;
      race.receivers.add(race.rank = starved.receiver);
      race.sources.add(race.source = left->first.sender);
      race.taken_from.add(race.other_source = starved.sender);
      race.tag = starved.tag;
      race.communicator = wildcard.communicator_name;
      race.any_source = wildcard.source == format::kAnyPeer;
      return race;
    }
  }
  return std::nullopt;
}

}  // namespace hpcdiag::messages
