#include "analyzers/studies/matching/message_sides.hpp"

#include <algorithm>
#include <set>

namespace hpcdiag::messages {
namespace {

constexpr uint64_t kSameClockNs = 1'000'000;

uint64_t minus(uint64_t value, uint64_t amount) {
  return value - std::min(value, amount);
}

bool covers(const Tally& tally, uint64_t number) {
  return tally.first <= number && number <= tally.last;
}

bool ends_at(const Tally& tally, uint64_t number) {
  return tally.first == number || tally.last == number;
}

// The tallies that may hold the message with this number.
std::vector<const Tally*> holders_of(const Side& side, uint64_t number) {
  std::vector<const Tally*> holders;
  for (const Tally& tally : side.tallies) {
    if (ends_at(tally, number)) return {&tally};
    if (covers(tally, number) && tally.count > 2) holders.push_back(&tally);
  }
  return holders;
}

bool has_several_calls(const std::vector<const Tally*>& tallies) {
  return std::ranges::any_of(tallies,
                             [&](const Tally* tally) { return tally->call != tallies[0]->call; });
}

// Looks for pairs that fit as badly as `bad`, or worse.
class Comparison {
 public:
  Comparison(const Catalog& catalog, const Side& sends, const Side& receives, bool is_pool, Fit bad)
      : catalog_(catalog), sends_(sends), receives_(receives), is_pool_(is_pool), bad_(bad) {}

  std::optional<Misfit> find() const {
    std::optional<Misfit> found = is_ordered() ? by_number() : std::nullopt;
    if (!found) found = by_count(sends_, receives_);
    if (!found) found = by_count(receives_, sends_);
    return found;
  }

 private:
  bool is_ordered() const { return !is_pool_ && sends_.is_ordered && receives_.is_ordered; }

  // Every message was received, and each side gave it the same number.
  bool sums_agree() const {
    return sends_.is_finalized && receives_.is_finalized && sends_.is_ordered &&
           receives_.is_ordered && sends_.total() == receives_.total();
  }

  uint64_t least_matched() const {
    const auto kept = [](const Side& side) {
      return minus(side.total(), side.withdrawn + side.cancels);
    };
    return std::min(minus(kept(sends_), receives_.unsettled), kept(receives_));
  }

  bool fits(const Tally& send, const Tally& receive) const {
    return fit_of(catalog_, send, receive) < bad_;
  }
  bool fits(const Side& own, const Tally& tally, const Tally& other) const {
    return &own == &sends_ ? fits(tally, other) : fits(other, tally);
  }

  Misfit misfit(const Tally& send, const Tally& receive, uint64_t number, bool is_guess) const {
    return {fit_of(catalog_, send, receive), send, receive, number, is_guess};
  }

  // Only the first and the last message of a tally have a known number.
  std::optional<Misfit> by_number() const {
    std::set<uint64_t> numbers;
    for (const Side* side : {&sends_, &receives_}) {
      for (const Tally& tally : side->tallies) numbers.insert({tally.first, tally.last});
    }
    for (const uint64_t number : numbers) {
      const std::vector<const Tally*> sent = holders_of(sends_, number);
      const std::vector<const Tally*> received = holders_of(receives_, number);
      const bool may_fit = std::ranges::any_of(sent, [&](const Tally* send) {
        return std::ranges::any_of(received,
                                   [&](const Tally* receive) { return fits(*send, *receive); });
      });
      if (may_fit || sent.empty() || received.empty()) continue;
      return misfit(*sent[0], *received[0], number,
                    has_several_calls(sent) || has_several_calls(received));
    }
    return std::nullopt;
  }

  // Some tallies of one side, and all those of the other that any of them fits.
  struct Group {
    std::vector<const Tally*> members;
    std::vector<const Tally*> strangers;  // the rest of the other side
    int64_t excess = 0;                   // of its messages over their partners'
    uint64_t excess_sum = 0;
  };

  using Partners = std::vector<bool>;

  static Group group_of(const Side& own, const Side& other, const std::vector<Partners>& each,
                        const Partners& partners) {
    Group group;
    for (size_t at = 0; at < each.size(); ++at) {
      if (!std::ranges::equal(each[at], partners, std::less_equal<bool>())) continue;
      group.members.push_back(&own.tallies[at]);
      group.excess += static_cast<int64_t>(own.tallies[at].count);
      group.excess_sum += own.tallies[at].sum;
    }
    for (size_t at = 0; at < partners.size(); ++at) {
      const Tally& tally = other.tallies[at];
      if (partners[at]) {
        group.excess -= static_cast<int64_t>(tally.count);
        group.excess_sum -= tally.sum;
      } else {
        group.strangers.push_back(&tally);
      }
    }
    return group;
  }

  // A group with more messages than partners has one that went to a stranger. So has a group with
  // as many, whose numbers are not its partners'.
  std::optional<Misfit> by_count(const Side& own, const Side& other) const {
    std::vector<Partners> each;
    for (const Tally& tally : own.tallies) {
      Partners& partners = each.emplace_back();
      for (const Tally& partner : other.tallies) partners.push_back(fits(own, tally, partner));
    }
    const auto unmatched = static_cast<int64_t>(minus(own.total(), least_matched()));
    for (const Partners& partners : std::set(each.begin(), each.end())) {
      const Group group = group_of(own, other, each, partners);
      const bool swapped = group.excess == 0 && group.excess_sum != 0 && sums_agree();
      if ((group.excess > unmatched || swapped) && !group.strangers.empty())
        return name_pair(own, other, group);
    }
    return std::nullopt;
  }

  // Whether the side has other numbers under this signature than its opposite has.
  static bool is_unbalanced(const Side& side, const Side& opposite, uint64_t signature,
                            bool by_sum) {
    uint64_t balance = 0;
    for (const Side* each : {&side, &opposite}) {
      for (const Tally& tally : each->tallies) {
        const uint64_t amount = by_sum ? tally.sum : tally.count;
        if (tally.signature == signature) balance += each == &side ? amount : -amount;
      }
    }
    return balance != 0;
  }

  // Keeps those that pass, if any do.
  static void prefer(std::vector<const Tally*>& tallies, auto passes) {
    if (std::ranges::any_of(tallies, passes))
      std::erase_if(tallies, [&](const Tally* tally) { return !passes(tally); });
  }

  Misfit name_pair(const Side& own, const Side& other, Group group) const {
    uint64_t number = group.excess == 1 && sums_agree() && !is_pool_ ? group.excess_sum : 0;
    const auto holds_it = [&](const Tally* tally) { return covers(*tally, number); };
    if (std::ranges::none_of(group.members, holds_it)) number = 0;
    prefer(group.strangers, [&](const Tally* tally) {
      return is_unbalanced(other, own, tally->signature, group.excess == 0);
    });
    for (auto* tallies : {&group.members, &group.strangers}) {
      if (number != 0) prefer(*tallies, holds_it);
      prefer(*tallies, [&](const Tally* tally) {
        return tally->count == static_cast<uint64_t>(group.excess);
      });
      std::ranges::stable_sort(*tallies, {}, &Tally::count);
    }
    const bool is_guess = has_several_calls(group.members) || has_several_calls(group.strangers);
    return &own == &sends_ ? misfit(*group.members[0], *group.strangers[0], number, is_guess)
                           : misfit(*group.strangers[0], *group.members[0], number, is_guess);
  }

  const Catalog& catalog_;
  const Side& sends_;
  const Side& receives_;
  bool is_pool_;
  Fit bad_;
};

}  // namespace

uint64_t Side::total() const {
  uint64_t total = 0;
  for (const Tally& tally : tallies) total += tally.count;
  return total;
}

std::optional<Misfit> first_misfit(const Catalog& catalog, const Side& sends, const Side& receives,
                                   bool is_pool) {
  std::set<Fit, std::greater<>> possible;
  for (const Tally& send : sends.tallies) {
    for (const Tally& receive : receives.tallies) {
      if (const Fit fit = fit_of(catalog, send, receive); fit != Fit::kFits) possible.insert(fit);
    }
  }
  for (const Fit bad : possible) {
    std::optional<Misfit> found = Comparison(catalog, sends, receives, is_pool, bad).find();
    if (!found) continue;
    found->fit = bad;  // no more than that is proved
    return found;
  }
  return std::nullopt;
}

std::optional<Misfit> early_ready_send(const Catalog& catalog, const Side& sends,
                                       const Side& receives) {
  const auto [earlier, later] = std::minmax(sends.boot_unix_ns, receives.boot_unix_ns);
  if (!sends.is_ordered || !receives.is_ordered || sends.host != receives.host ||
      later - earlier > kSameClockNs) {
    return std::nullopt;
  }
  for (const Tally& send : sends.tallies) {
    for (const Tally& receive : receives.tallies) {
      if (send.first_ns != 0 && receive.first_ns > send.first_ns && receive.first == send.first &&
          catalog.calls.at(send.call).traits().send_mode == format::SendMode::kReady) {
        return Misfit{Fit::kFits, send, receive, send.first};
      }
    }
  }
  return std::nullopt;
}

}  // namespace hpcdiag::messages
