#include "analyzers/studies/matching/collective_comparison.hpp"

#include <algorithm>

namespace hpcdiag::collectives {
namespace {

using format::CollectiveArguments;
using format::MpiSignatureRecord;
using Signature = std::optional<MpiSignatureRecord>;

constexpr uint64_t kCallsUntilSymptom = 8;

bool differ_in_sign(const MpiSignatureRecord& one, const MpiSignatureRecord& two) {
  const auto is_unsigned = [](const MpiSignatureRecord& signature) {
    return format::named_type(signature.runs[0].type).group == format::TypeGroup::kUnsigned;
  };
  return one.run_count == 1 && two.run_count == 1 && one.runs[0].element_bytes > 1 &&
         is_unsigned(one) != is_unsigned(two);
}

std::optional<Difference> difference(const CollectiveArguments& one, const Signature& type_one,
                                     const CollectiveArguments& two, const Signature& type_two,
                                     const format::MpiFunction& traits) {
  if (one.function != two.function) return Difference::kFunction;
  const uint8_t flags = one.flags | two.flags;
  const bool has_amounts = (flags & (one.kUnknownAmount | one.kPairwise)) == 0;
  if ((flags & one.kSetting) != 0)
    return one.bytes != two.bytes ? std::optional(Difference::kSetting) : std::nullopt;
  if (has_amounts && (one.bytes == 0) != (two.bytes == 0)) return Difference::kAmount;
  if (!has_amounts && (one.flags == 0 || two.flags == 0) && one.bytes + two.bytes == 0)
    return std::nullopt;  // one of them moves nothing
  if (traits.root != format::kAbsent && one.root != two.root) return Difference::kRoot;
  if (one.op != two.op && one.op != format::ReductionOp::kUnknown &&
      two.op != format::ReductionOp::kUnknown) {
    return Difference::kOperation;
  }
  if (has_amounts && one.bytes != two.bytes) return Difference::kAmount;
  if (has_amounts && one.root != two.root) return Difference::kCounts;
  if (((one.flags ^ two.flags) & one.kInPlace) != 0) return Difference::kInPlace;
  if (!type_one || !type_two || !format::is_typed(&*type_one) || !format::is_typed(&*type_two))
    return std::nullopt;
  if (type_one->alike != type_two->alike) return Difference::kSignature;
  if (traits.op != format::kAbsent && differ_in_sign(*type_one, *type_two))
    return Difference::kSignedness;
  return std::nullopt;
}

std::optional<Difference> difference(const Entered& one, const Entered& two) {
  return difference(one.arguments, one.calls->signature, two.arguments, two.calls->signature,
                    *one.calls->traits);
}

bool match(const Entered* one, const Entered* two) {
  return one != nullptr && two != nullptr && !difference(*one, *two);
}

bool frees(const Entered& entered) {
  return static_cast<bool>(entered.calls->traits->frees);
}

// How often the rank has called that function from that line, on the set.
uint64_t times_at(const History& history, uint64_t set, const misuse::Call& call) {
  uint64_t times = 0;
  const auto found = history.sets.find(set);
  if (found == history.sets.end()) return 0;
  for (const Calls* calls : found->second.calls) {
    if (calls->call.function == call.function && calls->call.blame.site == call.blame.site)
      times += calls->record.positions.plain;
  }
  return times;
}

uint64_t persistent_calls(const History& history) {
  uint64_t count = 0;
  for (const Calls& calls : history.all_calls)
    count += calls.traits->is_persistent() ? calls.record.positions.plain : 0;
  return count;
}

class Comparison {
 public:
  Comparison(const History& one, const History& two, uint64_t set)
      : one_(one), two_(two), set_(set) {}

  std::vector<Mismatch> run() {
    std::set<uint64_t> identities;
    for (const auto& [id, entered] : one_.known_calls) identities.insert(id.first);
    for (const auto& [identity, communicator] : one_.communicators) identities.insert(identity);
    for (const uint64_t identity : identities) compare_calls(identity);
    join_crossed();
    std::erase_if(found_, [&](const Mismatch& each) {
      return !is_in_set(each.identity) && each.difference != Difference::kCommunicator;
    });
    add_earlier();
    if (found_.empty()) find_inversion();
    return std::move(found_);
  }

 private:
  bool is_in_set(uint64_t identity) const {
    for (const History* history : {&one_, &two_}) {
      const auto known = history->communicators.find(identity);
      if (known != history->communicators.end() && known->second.set == set_) return true;
    }
    return std::ranges::any_of(one_.sets.at(set_).calls, [&](const Calls* calls) {
      return calls->record.first_identity == identity;
    });
  }

  bool is_last(CallId id) const {
    return std::ranges::any_of(std::array{&one_, &two_}, [&](const History* history) {
      const auto known = history->communicators.find(id.first);
      return known != history->communicators.end() && !history->finalized &&
             known->second.collectives <= id.second + kCallsUntilSymptom;
    });
  }

  Mismatch at(CallId id, Difference difference, Side first, Side other) const {
    return {difference, std::move(first), std::move(other),
            id.first,   id.second,        id.second,
            0,          is_last(id),      {}};
  }

  // Where the functions or arguments differ, the next calls may show what became of each.
  Mismatch between(CallId id, Difference difference, const Entered& one, const Entered& two) const {
    const CallId next(id.first, id.second + 1);
    const bool is_function = difference == Difference::kFunction;
    const bool one_is_extra = match(one_.find(next), &two) || (is_function && frees(two));
    const bool two_is_extra = match(two_.find(next), &one) || (is_function && frees(one));
    const bool same_line = one.calls->call.blame.site == two.calls->call.blame.site;
    if (!is_function && same_line)
      return at(id, difference, one_.side(id, one), two_.side(id, two));
    if (one_is_extra && two_is_extra) {
      difference = Difference::kOrder;
    } else if (two_is_extra && (is_function || has_more(two_, one_, id.first))) {
      return at(id, Difference::kExtraCall, two_.side(id, two), one_.side(id, one));
    } else if (one_is_extra && (is_function || has_more(one_, two_, id.first))) {
      difference = Difference::kExtraCall;
    }
    return at(id, difference, one_.side(id, one), two_.side(id, two));
  }

  static bool has_more(const History& longer, const History& shorter, uint64_t identity) {
    const auto more = longer.communicators.find(identity);
    const auto fewer = shorter.communicators.find(identity);
    return more != longer.communicators.end() && fewer != shorter.communicators.end() &&
           more->second.collectives > fewer->second.collectives;
  }

  void compare_calls(uint64_t identity) {
    std::set<std::pair<Location, Location>> reported;
    for (auto each = one_.known_calls.lower_bound({identity, 0});
         each != one_.known_calls.end() && each->first.first == identity; ++each) {
      const auto& [id, one] = *each;
      const Entered* two = two_.find(id);
      const std::optional<Difference> found = two == nullptr ? std::nullopt : difference(one, *two);
      if (!found ||
          !reported.emplace(one.calls->call.blame.site, two->calls->call.blame.site).second)
        continue;
      found_.push_back(between(id, *found, one, *two));
      // A warning must not hide an error of the user's, but what follows that may be its symptom.
      const bool is_minor = *found == Difference::kSignedness ||
                            (one.calls->call.in_library && *found != Difference::kFunction &&
                             found_.back().difference == *found);
      if (!is_minor) return;
    }
    compare_numbers(one_, two_, identity);
    compare_numbers(two_, one_, identity);
  }

  // Among equal calls on several lines, the last is not always the one that was left out.
  static const Calls* line_left_out(const History& longer, const History& shorter, uint64_t set,
                                    const Entered& last) {
    const auto has_surplus = [&](const History& more, const History& fewer, const Calls* calls) {
      return calls->record.arguments.hash() == last.arguments.hash() &&
             times_at(more, set, calls->call) > times_at(fewer, set, calls->call);
    };
    if (!shorter.sets.contains(set) || has_surplus(longer, shorter, last.calls)) return nullptr;
    for (const Calls* calls : shorter.sets.at(set).calls) {
      if (has_surplus(shorter, longer, calls)) return nullptr;  // the ranks use different lines
    }
    for (const Calls* calls : longer.sets.at(set).calls) {
      if (has_surplus(longer, shorter, calls)) return calls;
    }
    return nullptr;
  }

  void compare_numbers(const History& longer, const History& shorter, uint64_t identity) {
    if (!has_more(longer, shorter, identity)) return;
    const Communicator& ended = shorter.communicators.at(identity);
    const CallId id(identity, ended.collectives + 1);
    const Entered* extra = longer.find(id);
    if (extra == nullptr) return;
    Side none;
    none.rank = shorter.rank;
    none.communicator = ended.name;
    Mismatch mismatch = at(id, Difference::kExtraCall, longer.side(id, *extra), std::move(none));
    const bool may_follow = extra->calls->from_callback && !ended.freed && !shorter.finalized;
    if (!shorter.has_ended(ended) || may_follow) {
      const format::MpiFunction& traits = *extra->calls->traits;
      // A wait for a persistent collective does not say which of them it is.
      const bool is_certain =
          !traits.is_persistent() || id.second == 1 || persistent_calls(longer) == 1;
      if (longer.awaited.contains(id) && longer.has_one_thread && is_certain &&
          traits.shape != format::Shape::kNeighbors) {
        waiting_.push_back(std::move(mismatch));
      }
      return;
    }
    const uint64_t set = longer.communicators.at(identity).set;
    if (const Calls* calls = line_left_out(longer, shorter, set, *extra)) {
      mismatch.first = longer.side(*calls);
      mismatch.earliest = 1;
    }
    found_.push_back(std::move(mismatch));
  }

  // Each rank has a call that the other lacks, and those are on different communicators.
  void join_crossed() {
    const auto join = [&](std::vector<Mismatch>& among, bool any_function) {
      for (Mismatch& one : among) {
        for (const Mismatch& two : among) {
          if (one.difference != Difference::kExtraCall || two.difference != one.difference ||
              one.first.rank != one_.rank || two.first.rank != two_.rank ||
              !(is_in_set(one.identity) || is_in_set(two.identity)) ||
              (!any_function && one.first.call.function != two.first.call.function)) {
            continue;
          }
          Mismatch crossed = one;
          crossed.difference = Difference::kCommunicator;
          crossed.other = two.first;
          const std::array identities = {one.identity, two.identity};
          std::erase_if(among, [&](const Mismatch& each) {
            return each.identity == identities[0] || each.identity == identities[1];
          });
          return found_.push_back(std::move(crossed));
        }
      }
    };
    join(found_, false);
    if (found_.empty()) join(waiting_, true);
  }

  void add_earlier() {
    const auto known = std::ranges::find_if(
        found_, [](const Mismatch& each) { return each.difference != Difference::kSignedness; });
    std::optional<Mismatch> earlier =
        earlier_mismatch(one_, two_, set_, known == found_.end() ? nullptr : &*known);
    if (!earlier) return;
    std::erase_if(found_, [&](const Mismatch& each) {
      const bool follows = earlier->identity != 0
                               ? each.identity == earlier->identity
                               : each.first.communicator == earlier->first.communicator;
      earlier->is_last = earlier->is_last || (follows && each.is_last);
      return follows;
    });
    found_.push_back(std::move(*earlier));
  }

  static bool keeps_order(const History& history, const Calls& calls) {
    const auto known = history.communicators.find(calls.record.first_identity);
    return calls.keeps_order() && known != history.communicators.end() && !known->second.is_inter &&
           (calls.record.arguments.bytes != 0 || !calls.traits->send);
  }

  // The records are in the order of their first calls.
  void find_inversion() {
    if (!one_.has_one_thread || !two_.has_one_thread) return;
    const auto first_of = [](const Calls& calls) {
      return CallId(calls.record.first_identity, calls.record.first_number);
    };
    const Calls* latest = nullptr;  // of the other rank's calls that match those so far
    for (const Calls& calls : one_.all_calls) {
      const CallId id = first_of(calls);
      const Entered* theirs = two_.find(id);
      if (!keeps_order(one_, calls) || !match(one_.find(id), theirs) ||
          first_of(*theirs->calls) != id) {
        continue;
      }
      if (latest == nullptr || theirs->calls > latest) {
        latest = theirs->calls;
      } else if (const CallId early = first_of(*latest);
                 is_in_set(early.first) || is_in_set(id.first)) {
        return found_.push_back(at(early, Difference::kCommunicatorOrder,
                                   one_.side(early, *one_.find(early)), two_.side(id, *theirs)));
      }
    }
  }

  const History& one_;
  const History& two_;
  uint64_t set_;
  std::vector<Mismatch> found_;
  // Calls that one rank is in, and that the other may yet make.
  std::vector<Mismatch> waiting_;
};

}  // namespace

std::optional<Difference> difference(const Side& one, const Side& two) {
  CollectiveArguments second = two.arguments;
  if (!one.has_values || !two.has_values) second.unpack_values(one.arguments.packed_values());
  return difference(one.arguments, one.signature, second, two.signature, one.call.traits());
}

std::vector<Mismatch> compare(const History& one, const History& two, uint64_t set) {
  if (!one.sets.contains(set) || !two.sets.contains(set)) return {};
  return Comparison(one, two, set).run();
}

}  // namespace hpcdiag::collectives
