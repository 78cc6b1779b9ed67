#include <algorithm>

#include "analyzers/studies/matching/message_ranks.hpp"

namespace hpcdiag::messages {

void Pool::add(const Key& key, const Entry& entry) {
  const auto [known, is_new] = entries_.try_emplace(key, entry);
  if (is_new) return;
  Tally& tally = known->second.tally;
  tally.count += entry.tally.count;
  tally.sum += entry.tally.sum;
  tally.least_bytes = std::min(tally.least_bytes, entry.tally.least_bytes);
  known->second.ranks.merge(entry.ranks);
}

void Pool::add(bool sends, int rank, const Tally& tally, bool is_withdrawn) {
  Entry entry{{.call = tally.call,
               .signature = tally.signature,
               .count = tally.count,
               .sum = tally.sum,
               .least_bytes = tally.least_bytes},
              {}};
  entry.ranks.add(rank);
  add({sends, is_withdrawn, tally.call, tally.signature}, entry);
}

void Pool::add(bool sends, const Envelope& envelope, const Side& side) {
  const int rank = sends ? envelope.sender : envelope.receiver;
  const uint64_t number =
      format::pool_key(envelope.communicator, envelope.sender, envelope.receiver) + envelope.tag;
  for (Tally tally : side.tallies) {
    tally.sum = tally.count * number;
    add(sends, rank, tally, false);
  }
  if (side.withdrawn != 0)
    add(sends, rank, {.count = side.withdrawn, .sum = side.withdrawn * number}, true);
}

void Pool::merge(const Pool& other) {
  for (const auto& [key, entry] : other.entries_) add(key, entry);
}

bool Pool::is_balanced() const {
  uint64_t count = 0;
  uint64_t sum = 0;
  for (const auto& [key, entry] : entries_) {
    const auto [is_send, is_withdrawn, call, signature] = key;
    count += is_send != is_withdrawn ? entry.tally.count : -entry.tally.count;
    sum += is_send != is_withdrawn ? entry.tally.sum : -entry.tally.sum;
  }
  return count == 0 && sum == 0;
}

std::vector<Gap> Pool::gaps(const Catalog& catalog) const {
  std::vector<Gap> found;
  if (is_balanced()) return found;
  for (const auto& [key, receive] : entries_) {
    const auto [is_send, is_withdrawn, call, signature] = key;
    if (is_send || is_withdrawn) continue;
    const auto would_not_fit = [&, &tally = receive.tally](const auto& other) {
      return std::get<0>(other.first) && !std::get<1>(other.first) &&
             fit_of(catalog, other.second.tally, tally) == Fit::kDiffers;
    };
    if (std::ranges::any_of(entries_, would_not_fit))
      found.push_back({Gap::Kind::kUnbalanced, call, receive.ranks});
  }
  return found;
}

std::optional<Mismatch> Pool::compare(const Catalog& catalog) const {
  if (!is_balanced()) return std::nullopt;
  Side sends;
  Side receives;
  for (const auto& [key, entry] : entries_) {
    const auto [is_send, is_withdrawn, call, signature] = key;
    Side& side = is_send ? sends : receives;
    side.is_finalized = true;
    if (is_withdrawn) {
      side.withdrawn += entry.tally.count;
      side.is_ordered = false;
    } else {
      side.tallies.push_back(entry.tally);
    }
  }
  const std::optional<Misfit> misfit = first_misfit(catalog, sends, receives, true);
  if (!misfit) return std::nullopt;
  return Mismatch{
      entries_.at({true, false, misfit->send.call, misfit->send.signature}).ranks,
      entries_.at({false, false, misfit->receive.call, misfit->receive.signature}).ranks,
      std::nullopt, *misfit};
}

}  // namespace hpcdiag::messages
